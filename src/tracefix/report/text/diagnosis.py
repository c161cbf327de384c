"""The text report of `diagnose`."""

from collections.abc import Iterator

from click import style

from tracefix.report.text import findings as text
from tracefix.results import Diagnosis

_VERDICTS = {
    True: ("the trace", "red"),
    False: ("not the trace", "green"),
    None: ("unknown", "yellow"),
}


def render(diagnosis: Diagnosis, excerpt: text.Excerpt, width: int) -> Iterator[str]:
    verdict, colour = _VERDICTS[diagnosis.trace_fault]
    yield style(f"cause: {verdict}", fg=colour, bold=True)
    yield from text.field("log", diagnosis.failure, width)
    yield from text.field("kernel", diagnosis.kernel, width)
    yield from text.field("why", diagnosis.explanation, width)
    if diagnosis.findings:
        yield ""
        yield from list(text.entries(diagnosis.findings, excerpt, width))[:-1]
