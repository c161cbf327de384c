"""The text report of `check`, with one entry for each problem however many kernels have it."""

from collections.abc import Callable, Iterable, Iterator

from click import style, unstyle

from tracefix.display import group_by_value, plural, printable, shell_word
from tracefix.findings import SEVERITIES, Finding, Report, Verdict
from tracefix.report.sentence import NO_REPAIR, block_and_warp, file_and_line
from tracefix.report.text.layout import (
    FIELD_INDENT,
    MAX_LISTED,
    SEE_JSON,
    field,
    indented,
    list_field,
    notice_line,
    truncate,
)

# Returns the lines around a finding, each with its number.
ReadExcerpt = Callable[[Finding], list[tuple[int, str]]]

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_EXCERPT_INDENT = 4
_MIN_EXCERPT_WIDTH = 21


def render(report: Report, read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield the lines of the report, wrapped to `width` columns."""
    yield from render_findings(report.findings, read_excerpt, width)
    yield from render_notices(report)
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
    for rule, group in notes.items():
        title = style(f"note: {rule}", fg=_COLOURS["note"])
        yield title + _occurrences(group)
        yield from indented(group[0].message, width)


def _occurrences(group: list[Finding]) -> str:
    times = sum(finding.count for finding in group)
    if len(group) > 1:
        return f", {plural(times, 'time')} in {plural(len(group), 'file')}"
    return f", {plural(times, 'time')}" if times > 1 else ""


def _entry(group: list[Finding], read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield the details of the group's first finding, and the places of the others."""
    first = group[0]
    title = style(f"{first.severity}: {first.rule}", fg=_COLOURS[first.severity], bold=True)
    yield title + _occurrences(group)
    position = style(file_and_line(first.path, first), bold=True)
    yield "  " + ", ".join([position, *block_and_warp(first)])
    yield from field("kernel", first.kernel, width)
    yield from field("problem", first.message, width)
    yield from _excerpt_lines(read_excerpt(first), first.line, width)
    yield from list_field("simulator", first.symptoms, width)
    others = " ".join(file_and_line(other.file, other) for other in group[1:MAX_LISTED])
    if len(group) > MAX_LISTED:
        others += f" and {len(group) - MAX_LISTED:,} more {SEE_JSON}"
    yield from field("also in", others, width)
    if first.fix:
        yield from _fix_lines(first.fix, group)
    elif first.severity == "error":
        yield from field("fix", NO_REPAIR, width)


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


def _fix_lines(fix: str, group: list[Finding]) -> Iterator[str]:
    """Yield the suggested command for each folder. It is never wrapped, so it can be pasted."""
    folders = list(dict.fromkeys(finding.folder for finding in group))
    for position, folder in enumerate(folders[:MAX_LISTED]):
        command = style(f"{printable(fix)} {shell_word(folder)}", fg="green", bold=True)
        yield ("" if position else "  fix:").ljust(FIELD_INDENT) + command
    if len(folders) > MAX_LISTED:
        others = plural(len(folders) - MAX_LISTED, "more folder")
        yield " " * FIELD_INDENT + f"and the same for {others} {SEE_JSON}"


def render_notices(report: Report) -> Iterator[str]:
    """Yield the notices about the run, and the names of the settings files that were used."""
    yield from map(notice_line, report.notices[:MAX_LISTED])
    if len(report.notices) > MAX_LISTED:
        yield f"and {plural(len(report.notices) - MAX_LISTED, 'more notice')}"
    for file in dict.fromkeys(verdict.settings for verdict in report.folders if verdict.settings):
        yield f"settings: {printable(file)}"


def render_verdicts(report: Report, width: int) -> Iterator[str]:
    """Yield "ok" or "failed" for each folder, and a total if there are several."""
    for verdict in report.folders:
        yield from _verdict_lines(verdict, width)
    if len(report.folders) > 1:
        failed = [verdict for verdict in report.folders if not verdict.ok]
        yield f"{plural(len(report.folders), 'folder')}, {len(failed):,} failed"


def _verdict_lines(verdict: Verdict, width: int) -> list[str]:
    if verdict.ok:
        outcome = style("ok", fg="green", bold=True)
    else:
        outcome = style("failed", fg="red", bold=True)
    if verdict.sim:
        outcome += f" for {verdict.sim}"
    counts = [plural(verdict.kernels, "kernel"), plural(verdict.count("error"), "error")]
    if warnings := verdict.count("warning"):
        counts.append(plural(warnings, "warning"))
    line = f"{printable(verdict.folder)}: {outcome} ({', '.join(counts)})"
    if verdict.runs_on is None or (verdict.sim and not verdict.is_sim_implied):
        return [line]
    releases = _releases_sentence(verdict.runs_on, verdict.blocked_by)
    if len(unstyle(f"{line}. {releases}")) <= width:
        return [f"{line}. {releases}"]
    return [line, *indented(releases, width)]


def _releases_sentence(runs_on: list[str], blocked_by: dict[str, list[str]]) -> str:
    """Return which releases run a folder, and the main reason why each of the others does not."""
    reasons = group_by_value({release: rules[:1] for release, rules in blocked_by.items()})
    others = ", ".join(f"{', '.join(releases)} ({rule})" for releases, (rule,) in reasons.items())
    if not runs_on:
        return f"No release runs it: {others}"
    return f"Runs on {', '.join(runs_on)}" + (f"; not on {others}" if others else "")
