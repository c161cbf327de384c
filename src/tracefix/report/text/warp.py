"""The text report of `show`: a warp with each active mask drawn as 32 lanes, lane 0 on the left."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from click import style

from tracefix.display import plural, printable
from tracefix.report.text.layout import truncate
from tracefix.results import ShownLine, WarpView


class _Legend(NamedTuple):
    meaning: str
    colour: str


_SYMBOLS = {
    "#": _Legend("active", "green"),
    "X": _Legend("exits", "yellow"),
    "!": _Legend("active after its EXIT", "red"),
    "?": _Legend("active but does not exist", "red"),
    ".": _Legend("inactive", "bright_black"),
    "-": _Legend("has exited", "bright_black"),
}
_LANES = 32
_RULER = "0       8       16      24      "
_MIN_TEXT_WIDTH = 16


def render(view: WarpView, width: int) -> Iterator[str]:
    """Yield a heading, a row for each line of the view, and a legend of the symbols used."""
    block = ",".join(map(str, view.block)) if view.block else "?"
    sizes = f"{plural(view.lanes.bit_count(), 'lane')}, {plural(view.instructions, 'instruction')}"
    yield f"{style(printable(view.file), bold=True)}  {printable(view.kernel)}"
    yield f"block {block}, warp {view.warp}: {sizes}"
    yield ""
    digits = max(len(str(view.lines[-1].line if view.lines else 0)), len("line"))
    left_titles = f"  {'line':>{digits}} {_RULER} "
    yield style(f"{left_titles}pc   instruction", bold=True)
    text_width = max(width - len(left_titles), _MIN_TEXT_WIDTH)
    used_symbols: set[str] = set()
    for line in view.lines:
        symbols = _lane_symbols(line, view.lanes)
        used_symbols.update(symbols)
        text = truncate(printable(line.text), text_width)
        if line.line == view.line:
            yield f"> {line.line:>{digits}} {_coloured(symbols)} {style(text, bold=True)}"
        else:
            yield f"  {line.line:>{digits}} {_coloured(symbols)} {text}"
    yield ""
    yield "   ".join(
        f"{style(symbol, fg=legend.colour)} {legend.meaning}"
        for symbol, legend in _SYMBOLS.items()
        if symbol in used_symbols
    )


def _lane_symbols(line: ShownLine, existing_lanes: int) -> str:
    """Return one character for each of the 32 lanes."""
    if line.mask is None:
        return "(not an instruction)".ljust(_LANES)
    symbols = ""
    for lane in range(_LANES):
        bit = 1 << lane
        is_active = line.mask & bit
        if not existing_lanes & bit:
            symbols += "?" if is_active else " "
        elif line.gone & bit:
            symbols += "!" if is_active else "-"
        elif is_active:
            symbols += "X" if line.is_exit else "#"
        else:
            symbols += "."
    return symbols


def _coloured(symbols: str) -> str:
    parts = []
    for symbol, run in groupby(symbols):
        colour = _SYMBOLS[symbol].colour if symbol in _SYMBOLS else None
        parts.append(style("".join(run), fg=colour, bold=symbol == "!"))
    return "".join(parts)
