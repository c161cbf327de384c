"""The text report of `smoke`."""

from collections import Counter
from collections.abc import Iterator

from click import style

from tracefix.display import plural, printable
from tracefix.findings import distinct_findings
from tracefix.report.text.findings import ReadExcerpt, render_findings
from tracefix.report.text.layout import (
    MAX_LISTED,
    SEE_JSON,
    field,
    list_field,
    notice_lines,
    paragraph,
)
from tracefix.results import Smoke, SmokePart

_COLOURS = {"passed": "green", "failed": "red", "not tested": "yellow"}
_LIMITS = (
    "A sample cannot rule out a deadlock that depends on timing, "
    "and only `tracefix check` finds damage that the simulator accepts silently."
)


def render(smoke: Smoke, read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    """Yield an entry for each way in which parts did not pass, and then the verdict."""
    groups: dict[tuple[str | None, ...], list[SmokePart]] = {}
    for part in smoke.parts:
        if part.status != "passed":
            groups.setdefault((part.status, part.failure, part.instruction), []).append(part)
    for group in groups.values():
        yield from _entry(group, read_excerpt, width)
        yield ""
    yield from notice_lines(smoke.notices, width)
    word = style("ok" if smoke.ok else smoke.status, fg=_COLOURS[smoke.status], bold=True)
    yield from paragraph(_outcome(smoke), width, lead=f"{printable(smoke.folder)}: {word}. ")
    if smoke.ok:
        yield from paragraph(_LIMITS, width)


def _entry(group: list[SmokePart], read_excerpt: ReadExcerpt, width: int) -> Iterator[str]:
    first, *others = group
    title = style(first.status, fg=_COLOURS[first.status], bold=True)
    yield from paragraph(_name(first), width, lead=f"{title}: ")
    yield from field("failure", first.failure, width)
    yield from field("cause", first.cause, width)
    yield from field("why", first.explanation, width)
    if first.instruction:
        yield from field("line", f"{first.line}: {first.instruction}", width)
    yield from field("saved in", first.reproducer, width)
    yield from list_field("also", map(_name, others[:MAX_LISTED]), width)
    if len(others) > MAX_LISTED:
        yield from field("", f"and {len(others) - MAX_LISTED:,} more {SEE_JSON}", width)
    if findings := distinct_findings(part.findings for part in group):
        yield ""
        yield from render_findings(findings, read_excerpt, width, end_with_gap=False)


def _name(part: SmokePart) -> str:
    """Return what a part is, in terms of the original."""
    if part.kind == "trivial":
        return "a trivial kernel, which tests the command and the configuration"
    if part.kind == "occupancy":
        return f"{part.file}, as empty thread blocks that fill the GPU"
    if part.kind == "list":
        return f"{part.file}, line {part.line}" if part.line else f"launches of {part.file}"
    if part.block is None:
        return str(part.file)
    unit = "the cluster of thread block" if part.kind == "cluster" else "thread block"
    return f"{part.file}, {unit} {','.join(map(str, part.block))}"


def _outcome(smoke: Smoke) -> str:
    if len(smoke.parts) == 1:
        return "The traces were not sampled, because the trivial kernel did not pass."
    counts = Counter(part.status for part in smoke.parts)
    outcomes = ", ".join(f"{counts[status]:,} {status}" for status in _COLOURS if counts[status])
    sample = f"{plural(len(smoke.parts), 'part')} for {plural(smoke.kernels, 'kernel')}"
    return f"The sample has {sample}: {outcomes}."
