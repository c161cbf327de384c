"""The text report of `diagnose`."""

from collections import Counter
from collections.abc import Iterator

from click import style

from tracefix.diagnoses import CAUSES_BY_SEVERITY, Diagnosis
from tracefix.display import plural, printable
from tracefix.findings import distinct_findings
from tracefix.report.text.findings import ReadExcerpt, render_findings
from tracefix.report.text.layout import field, paragraph

# The words and the colour for each value of `Diagnosis.cause`.
_CAUSES = {
    "trace": ("the trace", "red"),
    "config": ("not the trace, but the configuration", "yellow"),
    "simulator": ("not the trace, but the simulator", "yellow"),
    "environment": ("not the trace, but the environment", "yellow"),
    "limit": ("not the trace, but a limit", "yellow"),
    "unknown": ("unknown", "yellow"),
    "none": ("none found", "yellow"),
}
_STATES = {True: "complete", False: "failed or incomplete", None: "not audited"}


def render(diagnosis: Diagnosis, read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield the cause of each failure, the evidence for it, and the errors in the traces."""
    if len(diagnosis.runs) > 1:
        yield from _render_runs(diagnosis.runs, read_excerpt, width)
        return
    words, colour = _headline(diagnosis)
    yield style(words, fg=colour, bold=True)
    yield from field("run", diagnosis.log if diagnosis.runs else None, width)
    yield from _evidence([diagnosis], read_excerpt, width)


def _headline(diagnosis: Diagnosis) -> tuple[str, str]:
    if diagnosis.complete:
        return "complete", "green"
    words, colour = _CAUSES[diagnosis.cause]
    return f"cause: {words}", colour


def _evidence(runs: list[Diagnosis], read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield the explanation of the first of some runs, and the findings of all."""
    yield from field("log", runs[0].failure, width)
    yield from field("kernel", runs[0].kernel if len(runs) == 1 else None, width)
    yield from field("why" if len(runs) == 1 else "first", runs[0].explanation, width)
    if findings := distinct_findings(run.findings for run in runs):
        yield ""
        yield from render_findings(findings, read_excerpt, width, end_with_gap=False)


def _render_runs(runs: list[Diagnosis], read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield one line for each run, under the cause that it shares with others."""
    groups: dict[tuple[int, bool, str], list[Diagnosis]] = {}
    for run in runs:
        key = CAUSES_BY_SEVERITY.index(run.cause), bool(run.complete), run.summary
        groups.setdefault(key, []).append(run)
    for _, group in sorted(groups.items()):
        first = group[0]
        words, colour = _headline(first)
        title = words if first.complete else f"{words} ({first.summary})"
        for line in paragraph(f"{title}, {plural(len(group), 'run')}", width):
            yield style(line, fg=colour, bold=True)
        yield from map(_run_line, group)
        if not first.complete:
            yield from _evidence(group, read_excerpt, width)
        yield ""
    states = Counter(run.complete for run in runs)
    counts = (f"{states[state]:,} {words}" for state, words in _STATES.items() if states[state])
    yield style(f"{plural(len(runs), 'run')}: {', '.join(counts)}", bold=True)


def _run_line(run: Diagnosis) -> str:
    facts = []
    if run.kernels_simulated is not None and run.kernels_listed is not None:
        facts.append(f"{run.kernels_simulated:,} of {plural(run.kernels_listed, 'kernel')}")
    if run.kernel:
        facts.append(f"at {run.kernel}")
    name = run.log or "standard input"
    return printable(f"  {name}: {', '.join(facts)}" if facts else f"  {name}")
