"""The end of a text report: a sentence for one folder, or a table for a tree of them."""

from collections.abc import Iterator

from click import style, unstyle

from tracefix.display import group_by_value, plural, printable, shell_word
from tracefix.findings import Report, Verdict
from tracefix.report.summary import TABLE_HEADINGS, table_row, total
from tracefix.report.text.layout import indented


def render_verdicts(report: Report, width: int, success: str = "ok") -> Iterator[str]:
    """Yield whether each folder failed, and which releases run it. The others get `success`."""
    if len(report.folders) == 1:
        yield from _sentences(report.folders[0], width, success)
    elif report.folders:
        yield from render_table(report, success)


def render_table(report: Report, success: str = "ok") -> Iterator[str]:
    """Yield a line for each folder, and the total. Paths come last, since they vary most."""
    rows = [table_row(verdict, success) for verdict in report.folders]
    widths = [max(map(len, column)) for column in zip(TABLE_HEADINGS, *rows, strict=True)]

    def aligned(cells: tuple[str, ...]) -> list[str]:
        return [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]

    yield style("  ".join([*aligned(TABLE_HEADINGS), "folder"]), bold=True)
    for verdict, row in zip(report.folders, rows, strict=True):
        outcome, *others = aligned(row)
        yield "  ".join([_coloured(outcome, verdict), *others, shell_word(verdict.folder)])
    yield total(report)


def _coloured(text: str, verdict: Verdict) -> str:
    return style(text, fg="green" if verdict.ok else "red", bold=True)


def _sentences(verdict: Verdict, width: int, success: str) -> list[str]:
    outcome = _coloured(success if verdict.ok else "failed", verdict)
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
