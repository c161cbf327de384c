"""A warp with each mask drawn as 32 lanes, lane 0 on the left."""

from collections.abc import Iterator
from itertools import groupby

from click import style

from tracefix.display import plural, printable
from tracefix.results import ShownLine, WarpView

_MEANINGS = {
    "#": "runs",
    "X": "exits",
    "!": "runs after its EXIT",
    "?": "does not exist",
    ".": "idle",
    "-": "has exited",
}
_COLOURS = {
    "#": "green",
    "X": "yellow",
    "!": "red",
    "?": "red",
    ".": "bright_black",
    "-": "bright_black",
}
_RULER = "0       8       16      24      "


def render(view: WarpView, width: int) -> Iterator[str]:
    block = ",".join(map(str, view.block or "?"))
    yield style(printable(view.file), bold=True) + f"  {printable(view.kernel)}"
    sizes = f"{plural(view.lanes.bit_count(), 'lane')}, {plural(view.instructions, 'instruction')}"
    yield f"block {block}, warp {view.warp}: {sizes}"
    yield ""
    digits = max(len(str(view.lines[-1].line if view.lines else 0)), 4)
    yield style(f"  {'line':>{digits}} {_RULER} pc   instruction", bold=True)
    used: set[str] = set()
    for line in view.lines:
        marks = "".join(_mark(line, view.lanes, lane) for lane in range(32))
        used.update(marks)
        drawn = "".join(
            style("".join(run), fg=_COLOURS.get(mark), bold=mark == "!")
            for mark, run in groupby(marks)
        )
        text, room = printable(line.text), max(width - digits - 36, 16)
        text = text if len(text) <= room else text[: room - 1] + "…"
        focus = line.line == view.line
        yield (
            f"{'>' if focus else ' '} {line.line:>{digits}} {drawn} "
            f"{style(text, bold=focus or None)}"
        )
    yield ""
    yield "   ".join(
        f"{style(mark, fg=_COLOURS[mark])} {meaning}"
        for mark, meaning in _MEANINGS.items()
        if mark in used
    )


def _mark(line: ShownLine, lanes: int, lane: int) -> str:
    bit = 1 << lane
    if line.mask is None:
        return "(not an instruction)".ljust(32)[lane]
    if not line.mask & bit:
        return " " if not lanes & bit else "-" if line.gone & bit else "."
    return "?" if not lanes & bit else "!" if line.gone & bit else "X" if line.is_exit else "#"
