"""Describing a warp: its lanes, its ids and its last line."""

import re
from functools import lru_cache

from tracefix.trace.summaries import Place, Warp


@lru_cache(maxsize=1024)
def lane_names(mask: int) -> str:
    """Return the lanes of a mask in words, such as 'lanes 0-2, 7'."""
    runs = [(run.start(), run.end() - 1) for run in re.finditer("1+", f"{mask:032b}"[::-1])]
    text = ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)
    return f"lane {text}" if mask.bit_count() == 1 else f"lanes {text}"


def ends_at_barrier(warp: Warp) -> bool:
    """Return whether a warp's last line is a BAR, which still counts it after dev25 retires it."""
    return warp.last_opcode.partition(".")[0] == "BAR"


def last_line_of(warp: Warp) -> Place:
    """Return the place of a warp's last line."""
    return warp.place_of(warp.last_line, warp.end - 1)


def ids_of(warp: Warp) -> tuple[int, ...]:
    """Return the block and warp ids with which the oldest tracers start each line."""
    return (*(warp.block or (0, 0, 0)), warp.id or 0)
