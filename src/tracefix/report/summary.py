"""The summaries that several formats share: of one folder, of one rule, and of a whole report."""

from collections import Counter
from collections.abc import Iterable

from tracefix.display import plural
from tracefix.findings import SEVERITIES, Finding, Report, Verdict

TABLE_HEADINGS = ("verdict", "runs on", "main fault")


def table_row(verdict: Verdict, success: str = "ok") -> tuple[str, str, str]:
    """Return a folder's cells under `TABLE_HEADINGS`. `success` is the verdict unless it failed."""
    runs_on = "unknown" if verdict.runs_on is None else " ".join(verdict.runs_on) or "none"
    return success if verdict.ok else "failed", runs_on, _main_fault(verdict)


def _main_fault(verdict: Verdict) -> str:
    """Return the rule with errors in the most files, or else the one with the most warnings."""
    for severity in ("error", "warning"):
        files = Counter(found.rule for found in verdict.findings if found.severity == severity)
        for rule, _ in files.most_common(1):
            return rule
    return "-"


def total(report: Report) -> str:
    """Return how many folders were checked, and how many of them failed."""
    failed = sum(not verdict.ok for verdict in report.folders)
    return f"{plural(len(report.folders), 'folder')}, {failed:,} failed"


def by_rule(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Return each rule's findings. The most severe come first, among the rules and within each."""
    groups: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)):
        groups.setdefault(finding.rule, []).append(finding)
    return list(groups.values())


def occurrences(group: list[Finding]) -> str:
    """Return how often some findings occur, such as "20 times in 3 files"."""
    times = plural(sum(finding.count for finding in group), "time")
    return f"{times} in {plural(len(group), 'file')}" if len(group) > 1 else times
