"""The concise report of `check`: a line for each rule across a tree, and one for each folder."""

from collections.abc import Iterator

from tracefix.findings import Finding, Report
from tracefix.report.summary import by_rule, occurrences
from tracefix.report.text.findings import render_notices, title_of
from tracefix.report.text.layout import indented, place_to_paste
from tracefix.report.text.verdicts import render_table


def render(report: Report, width: int) -> Iterator[str]:
    """Yield the lines of the report. Only messages and notices are wrapped to `width` columns."""
    for group in by_rule(report.findings):
        yield f"{title_of(group[0])}, {occurrences(group)}: {place_to_paste(group[0])}"
        yield from _about_configuration(group, width)
    yield from render_notices(report, width)
    yield from render_table(report)


def _about_configuration(group: list[Finding], width: int) -> Iterator[str]:
    """Yield the first message on the GPU configuration itself, whose place says nothing of it.

    It may say that part of the configuration was not checked.
    """
    first = next((each for each in group if each.config_fault and each.line is None), None)
    if first:
        yield from indented(first.message, width)
