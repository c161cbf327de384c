"""Wording a folder's findings for a report. Nothing reads these words again."""

import os
import sys
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from tracefix.checker import suggest
from tracefix.checker.conclusion import FolderFindings
from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding, error_rules
from tracefix.config.settings import Settings
from tracefix.display import plural
from tracefix.findings import Finding, Report, Verdict
from tracefix.rules.policy import Policy
from tracefix.simulators.releases import RELEASES
from tracefix.simulators.symptoms import Symptom
from tracefix.trace.demangle import short_name
from tracefix.trace.folder import Folder


def add_verdict(report: Report, checked: FolderFindings, root: str) -> None:
    """Add a folder to a report, with its files relative to `root`, which the user gave."""
    folder, settings, findings, kernels, blocked_by = checked
    findings = [finding for finding in findings if finding.is_reported]
    verdict = Verdict(
        folder=folder.target,
        kernels=kernels,
        findings=public_findings(findings, folder, settings, root),
        strict=settings.strict,
        sim=settings.rule_config.target.sim,
        settings=settings.file,
        runs_on=None
        if blocked_by is None
        else [name for name in RELEASES if name not in blocked_by],
        blocked_by=blocked_by or {},
        is_sim_implied=settings.is_sim_implied,
    )
    report.folders.append(verdict)
    report.rules |= engine_for(settings.rule_config).summaries(finding.rule for finding in findings)
    report.notices += [notice for notice in settings.notices if notice not in report.notices]


def public_findings(
    findings: Iterable[FileFinding], folder: Folder, settings: Settings, root: str
) -> list[Finding]:
    """Return findings in their final form, with paths, names and commands spelt out."""
    below_root = os.path.relpath(folder.path, root) if os.path.isdir(root) else "."
    target, path_prefix = folder.target, "" if str(folder.path) == "." else f"{folder.path}/"
    worded = []
    for finding in findings:
        symptoms, simulator = _describe(finding.symptoms)
        file = (
            finding.file if below_root == "." else os.path.normpath(f"{below_root}/{finding.file}")
        )
        worded.append(
            Finding(
                rule=finding.rule,
                severity=finding.severity,
                file=file,
                # Tens of thousands of files may have the same message.
                message=sys.intern(str(finding.message)),
                count=finding.times,
                line=finding.place.line,
                block=finding.place.block,
                warp=finding.place.warp,
                fix=finding.fix and suggest.command_line(finding.fix, settings.repeated_flags),
                simulator=simulator,
                kernel=finding.kernel_name and short_name(finding.kernel_name),
                folder=target,
                path=path_prefix + finding.file,
                offset=finding.place.offset,
                symptoms=symptoms,
                config_fault=finding.has(Policy.CONFIGURATION_FAULT),
            )
        )
    return worded


@lru_cache(maxsize=256)
def _describe(symptoms: tuple[Symptom, ...]) -> tuple[tuple[str, ...], str | None]:
    lines = tuple(map(str, symptoms))
    return lines, " | ".join(lines) or None


def notice_of_errors(kernels: Iterable[list[FileFinding]]) -> list[str]:
    """Return one notice on the errors in kernels that a command wrote without repairing them."""
    files_by_rule = Counter(rule for findings in kernels for rule in sorted(error_rules(findings)))
    if not files_by_rule:
        return []
    counts = ", ".join(
        f"{rule} in {plural(count, 'file')}" for rule, count in files_by_rule.items()
    )
    return [f"some kernels have errors ({counts}). Run tracefix check to see how to fix them"]
