"""The text report of `check`, with one entry for each problem however many kernels have it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from click import style

from tracefix.display import plural, printable, shell_word
from tracefix.findings import SEVERITIES, Finding, Report
from tracefix.report.sentence import block_and_warp, without_repair
from tracefix.report.summary import occurrences
from tracefix.report.text.layout import (
    MAX_LISTED,
    SEE_JSON,
    field,
    indented,
    list_field,
    notice_lines,
    place_to_paste,
    short_list,
    truncate,
)
from tracefix.report.text.verdicts import render_verdicts

# Returns the lines around a finding, each with its number.
ReadExcerpt = Callable[[Finding], list[tuple[int, str]]]

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_EXCERPT_INDENT = 4
_MIN_EXCERPT_WIDTH = 21


def render(report: Report, read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield the lines of the report, wrapped to `width` columns."""
    yield from render_findings(report.findings, read_excerpt, width)
    yield from render_notices(report, width)
    yield from render_verdicts(report, width)


def no_excerpt(_finding: Finding) -> list[tuple[int, str]]:
    """Return no lines. This is the `ReadExcerpt` of a report that does not quote the trace."""
    return []


def render_findings(
    findings: Iterable[Finding], read_excerpt: ReadExcerpt, width: int, end_with_gap: bool = True
) -> Iterator[str]:
    """Yield an entry for each group of errors or warnings, and then a short one for each note.

    Findings form a group if they have the same severity, rule and fix. An empty line follows each
    entry; without `end_with_gap`, it is left out at the very end.
    """
    groups: dict[tuple[str, str, str | None], list[Finding]] = {}
    notes: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.severity == "note":
            notes.setdefault(finding.rule, []).append(finding)
        else:
            groups.setdefault((finding.severity, finding.rule, finding.fix), []).append(finding)
    errors_first = sorted(groups.values(), key=lambda group: SEVERITIES.index(group[0].severity))
    for group in errors_first:
        yield from _entry(group, read_excerpt, width)
        if end_with_gap or notes or group is not errors_first[-1]:
            yield ""
    for group in notes.values():
        yield _heading(group)
        yield from indented(group[0].message, width)


def title_of(finding: Finding) -> str:
    """Return a finding's severity and rule, in the severity's colour."""
    text = f"{finding.severity}: {finding.rule}"
    return style(text, fg=_COLOURS[finding.severity], bold=finding.severity != "note")


def _heading(group: list[Finding]) -> str:
    is_repeated = len(group) > 1 or group[0].count > 1
    return title_of(group[0]) + (f", {occurrences(group)}" if is_repeated else "")


def _entry(group: list[Finding], read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield the details of the group's first finding, and the places of some others."""
    first = group[0]
    yield _heading(group)
    yield "  " + ", ".join([style(place_to_paste(first), bold=True), *block_and_warp(first)])
    yield from field("kernel", first.kernel, width)
    yield from field("problem", first.message, width)
    yield from _excerpt_lines(read_excerpt(first), first.line, width)
    yield from list_field("simulator", first.symptoms, width)
    yield from short_list("also in", group[1:], place_to_paste)
    if fix := first.fix:
        folders = list(dict.fromkeys(finding.folder for finding in group))
        yield from short_list("fix", folders, partial(_command, fix), noun="folder")
    elif first.severity == "error":
        yield from field("fix", without_repair(first), width)


def _excerpt_lines(
    excerpt: list[tuple[int, str]], faulty_line: int | None, width: int
) -> Iterator[str]:
    digits = max((len(str(number)) for number, _ in excerpt), default=0)
    max_length = max(width - _EXCERPT_INDENT, _MIN_EXCERPT_WIDTH)
    for number, text in excerpt:
        is_faulty = number == faulty_line
        row = f"{'>' if is_faulty else ' '} {number:>{digits}} | {printable(text)}"
        row = " " * _EXCERPT_INDENT + truncate(row, max_length)
        yield style(row, bold=True) if is_faulty else style(row, dim=True)


def _command(fix: str, folder: str) -> str:
    return style(f"{printable(fix)} {shell_word(folder)}", fg="green", bold=True)


def render_notices(report: Report, width: int) -> Iterator[str]:
    """Yield the notices about the run, and the names of the settings files that were used."""
    yield from notice_lines(report.notices[:MAX_LISTED], width)
    if len(report.notices) > MAX_LISTED:
        yield f"and {plural(len(report.notices) - MAX_LISTED, 'more notice')} {SEE_JSON}"
    for file in dict.fromkeys(verdict.settings for verdict in report.folders if verdict.settings):
        yield f"settings: {shell_word(file)}"
