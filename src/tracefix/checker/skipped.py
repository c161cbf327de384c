"""Reporting the folders of a tree in which a writing command had nothing to do."""

from tracefix.checker.conclusion import FolderFindings
from tracefix.checker.file_finding import errors
from tracefix.checker.folders import with_list_findings
from tracefix.checker.verdicts import add_verdict
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.findings import Report
from tracefix.storage.output_plan import OutputPlan
from tracefix.trace.folder import Folder


def report_skipped_folder(folder: Folder, output_plan: OutputPlan, report: Report) -> None:
    """Report a folder of a tree in which a writing command had nothing to do."""
    findings = with_list_findings(folder, BUILT_IN_ONLY, {})
    if errors(findings):
        add_verdict(report, FolderFindings(folder, BUILT_IN_ONLY, findings, 0), output_plan.root)
    else:
        report.notices.append(f"{folder.path} has nothing to {output_plan.command}")
