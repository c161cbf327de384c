"""The report of `check` for GitHub Actions: annotations in the log, and a job summary."""

import re
from collections.abc import Iterator
from itertools import chain, zip_longest

from tracefix.display import printable, shell_word
from tracefix.findings import Finding, Report
from tracefix.report.sentence import file_and_line, sentence, without_repair
from tracefix.report.summary import TABLE_HEADINGS, by_rule, occurrences, table_row, total

# A job summary may have 1 MiB.
_MAX_SUMMARY_FOLDERS = 500
_MAX_CELL_LENGTH = 400


def render(report: Report) -> Iterator[str]:
    """Yield an annotation for each error, warning and notice, and then the verdicts."""
    groups = by_rule(finding for finding in report.findings if finding.severity != "note")
    for notice in report.notices:
        yield f"::warning title=tracefix::{_escape_data(notice)}"
    # GitHub keeps only the first ten of each level, so the rules take turns.
    yield from map(_annotation, filter(None, chain.from_iterable(zip_longest(*groups))))
    for verdict in report.folders:
        outcome, runs_on, _ = table_row(verdict)
        yield _log_line(f"{verdict.folder}: {outcome}, runs on: {runs_on}")
    yield _log_line(f"{'ok' if report.ok else 'failed'} ({total(report)})")


def _annotation(finding: Finding) -> str:
    properties = {"file": finding.path, "line": finding.line, "title": finding.rule}
    property_list = ",".join(
        f"{key}={_escape_property(str(value))}" for key, value in properties.items() if value
    )
    # The job's log shows only the message, without these properties.
    message = f"{file_and_line(finding.path, finding)}: {finding.rule}: {sentence(finding)}"
    return f"::{finding.severity} {property_list}::{_escape_data(message)}"


def _log_line(text: str) -> str:
    """Return plain text. The runner reads a command after a leading `::`, or any `##[`."""
    return "tracefix: " + printable(text).replace("##[", "##\\[")


def _escape_data(text: str) -> str:
    return printable(text).replace("%", "%25")


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")


def render_job_summary(report: Report) -> Iterator[str]:
    """Yield Markdown with a table of the folders, and one of the errors and warnings by rule."""
    yield f"## tracefix: {'ok' if report.ok else 'failed'} ({total(report)})"
    failed_first = sorted(report.folders, key=lambda verdict: verdict.ok)
    rows: list[tuple[str, ...]] = [
        (verdict.folder, *table_row(verdict)) for verdict in failed_first
    ]
    yield from _table(("folder", *TABLE_HEADINGS), rows[:_MAX_SUMMARY_FOLDERS])
    if len(rows) > _MAX_SUMMARY_FOLDERS:
        yield f"The log lists the other {len(rows) - _MAX_SUMMARY_FOLDERS:,} folders."
    if groups := by_rule(finding for finding in report.findings if finding.severity != "note"):
        headings = ("severity", "rule", "count", "first place", "problem", "fix")
        yield from _table(headings, list(map(_rule_row, groups)))
    for notice in report.notices[:_MAX_SUMMARY_FOLDERS]:
        yield f"- {_markdown_text(notice)}"


def _rule_row(group: list[Finding]) -> tuple[str, ...]:
    first = group[0]
    fix = without_repair(first) if first.severity == "error" else ""
    if first.fix:
        fix = f"{first.fix} {shell_word(first.folder)}"
    place = file_and_line(first.path, first)
    return first.severity, first.rule, occurrences(group), place, first.message, fix


def _table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> Iterator[str]:
    yield ""
    yield f"| {' | '.join(headings)} |"
    yield "|---" * len(headings) + "|"
    for row in rows:
        yield f"| {' | '.join(map(_markdown_text, row))} |"
    yield ""


def _markdown_text(text: str) -> str:
    """Return text that Markdown shows as it is, with no link, markup, mention or new cell."""
    return re.sub(
        r"[\\`*_\[\]<>|&~$@:#!]|(?<=www)\.", r"\\\g<0>", printable(text[:_MAX_CELL_LENGTH])
    )
