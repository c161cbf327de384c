"""Reporting the folders of a tree in which a writing command had nothing to do."""

from tracefix.checker.conclusion import FolderFindings
from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.folders import with_list_findings
from tracefix.checker.verdicts import add_verdict
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.findings import Report
from tracefix.trace.folder import Folder


def report_skipped_folder(
    folder: Folder, command: str, root: str, report: Report, error: FileFinding | None
) -> None:
    """Report a folder of a tree in which a writing command had nothing to do.

    `error` says why the command could not use the folder, in case its lists do not show that.
    """
    findings = with_list_findings(folder, BUILT_IN_ONLY, {})
    if error and not errors(findings):
        findings.append(error)
    if errors(findings):
        add_verdict(report, FolderFindings(folder, BUILT_IN_ONLY, findings, 0), root)
    else:
        report.notices.append(f"{folder.path} has nothing to {command}")
