"""The text report of `diagnose`."""

from collections.abc import Iterator

from click import style

from tracefix.report.text.findings import ReadExcerpt, render_findings
from tracefix.report.text.layout import field
from tracefix.results import Diagnosis

# The words and the colour for each value of `Diagnosis.trace_fault`.
_CAUSES = {
    True: ("the trace", "red"),
    False: ("not the trace", "green"),
    None: ("unknown", "yellow"),
}


def render(diagnosis: Diagnosis, read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield the cause of the failure, the evidence for it, and the errors in the trace."""
    cause, colour = _CAUSES[diagnosis.trace_fault]
    yield style(f"cause: {cause}", fg=colour, bold=True)
    yield from field("log", diagnosis.failure, width)
    yield from field("kernel", diagnosis.kernel, width)
    yield from field("why", diagnosis.explanation, width)
    if diagnosis.findings:
        yield ""
        yield from render_findings(diagnosis.findings, read_excerpt, width, end_with_gap=False)
