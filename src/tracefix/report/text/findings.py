"""The report for a tired person: one entry for each fault, however many kernels have it."""

import textwrap
from collections.abc import Callable, Iterable, Iterator

from click import style

from tracefix.display import plural, printable, shell_word
from tracefix.findings import SEVERITIES, Finding, Report, Verdict

Excerpt = Callable[[Finding], list[tuple[int, str]]]

COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_MAX_NAMED = 20
_LABEL = 13


def render(report: Report, excerpt: Excerpt, width: int) -> Iterator[str]:
    yield from entries(report.findings, excerpt, width)
    yield from notices(report)
    yield from verdicts(report)


def entries(findings: Iterable[Finding], excerpt: Excerpt, width: int) -> Iterator[str]:
    groups: dict[tuple[int, str, str | None], list[Finding]] = {}
    notes: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.severity == "note":
            notes.setdefault(finding.rule, []).append(finding)
        else:
            groups.setdefault(
                (SEVERITIES.index(finding.severity), finding.rule, finding.fix), []
            ).append(finding)
    for key in sorted(groups, key=lambda key: key[0]):
        yield from _entry(groups[key], excerpt, width)
        yield ""
    if notes:
        counts = "; ".join(f"{rule} {_how_many(group)}" for rule, group in notes.items())
        yield style("notes", fg=COLOURS["note"]) + f" (harmless): {counts}"


def _how_many(group: list[Finding]) -> str:
    times = sum(finding.count for finding in group)
    return f"{plural(times, 'time')} in {plural(len(group), 'file')}"


def _entry(group: list[Finding], excerpt: Excerpt, width: int) -> Iterator[str]:
    first = group[0]
    title = style(f"{first.severity}: {first.rule}", fg=COLOURS[first.severity], bold=True)
    yield title + (f", {_how_many(group)}" if len(group) > 1 or first.count > 1 else "")
    place = [_position(first.path, first)]
    place += [f"block {','.join(map(str, first.block))}"] if first.block else []
    place += [f"warp {first.warp}"] if first.warp is not None else []
    yield f"  {style(place[0], bold=True)}{''.join(f', {part}' for part in place[1:])}"
    yield from field("kernel", first.kernel, width)
    yield from field("fault", first.message, width)
    lines = excerpt(first)
    for number, text in lines:
        row = (
            f"{'>' if number == first.line else ' '} {number:>{len(str(lines[-1][0]))}} | "
            f"{printable(text)}"
        )
        row = " " * 4 + (row if len(row) <= width - 4 else row[: max(width - 5, 20)] + "…")
        yield style(row, bold=True) if number == first.line else style(row, dim=True)
    for number, symptom in enumerate(first.simulator.split(" | ") if first.simulator else ()):
        yield from field("" if number else "simulator", symptom, width)
    if others := [_position(each.file, each) for each in group[1:_MAX_NAMED]]:
        more = len(group) - _MAX_NAMED
        rest = f" and {more:,} more (--format json lists all)" if more > 0 else ""
        yield from field("also in", " ".join(others) + rest, width)
    if first.fix:
        folders = list(dict.fromkeys(finding.folder for finding in group))
        command = style(printable(first.fix) + " " + shell_word(folders[0]), fg="green", bold=True)
        likewise = f"  (and in {plural(len(folders) - 1, 'other folder')})" if folders[1:] else ""
        yield "  cure:".ljust(_LABEL) + command + likewise


def _position(path: str, finding: Finding) -> str:
    return printable(path) + (f":{finding.line}" if finding.line else "")


def field(label: str, text: str | None, width: int) -> list[str]:
    """Names and the simulator's messages are not broken inside a word, so they can be searched."""
    indent = _LABEL if width >= 50 else 4
    return textwrap.wrap(
        printable(text or ""),
        max(width, 20),
        initial_indent=f"  {label}{':' if label else ''} ".ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def notices(report: Report) -> Iterator[str]:
    for notice in report.notices[:_MAX_NAMED]:
        yield style("notice", fg="yellow") + f": {printable(notice)}"
    if (more := len(report.notices) - _MAX_NAMED) > 0:
        yield f"and {plural(more, 'more notice')}"
    for file in dict.fromkeys(verdict.settings for verdict in report.folders if verdict.settings):
        yield f"settings: {printable(file)}"


def verdicts(report: Report) -> Iterator[str]:
    yield from map(_verdict, report.folders)
    if len(report.folders) > 1:
        failed = sum(not verdict.ok for verdict in report.folders)
        yield f"{plural(len(report.folders), 'folder')}, {failed:,} failed"


def _verdict(verdict: Verdict) -> str:
    word = (
        style("ok", fg="green", bold=True) if verdict.ok else style("failed", fg="red", bold=True)
    )
    counts = [plural(verdict.kernels, "kernel"), plural(verdict.count("error"), "error")]
    counts += [plural(warnings, "warning")] if (warnings := verdict.count("warning")) else []
    release = f" for {verdict.sim}" if verdict.sim else ""
    return f"{printable(verdict.folder)}: {word}{release} ({', '.join(counts)})"
