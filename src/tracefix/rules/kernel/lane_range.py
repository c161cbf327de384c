from collections.abc import Iterable

from tracefix.rules._salvage import Salvaged
from tracefix.rules._shared import (
    SALVAGE,
    lane_names,
)
from tracefix.rules.base import Problem
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp


class LaneRange(Salvaged):
    """A mask names lanes that the warp does not have.

    The last warp of a block is partial unless the block has a multiple of 32 threads. An EXIT
    added by hand with the mask `ffffffff` is the usual cause. It counts warps.
    """

    name = "lane-range"
    repair = "`--salvage` takes those lanes out; or `--drop-broken`."

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        absent = warp.seen & ~warp.lanes
        if absent and not warp.surplus:
            line = next((line for line in warp.exits if line.mask & absent), None)
            yield Problem(
                f"a mask names {lane_names(absent)}, but the warp has only "
                f"{lane_names(warp.lanes)}",
                warp.place_of(line.line, line.offset) if line else warp.place,
                cure=SALVAGE,
                cause="absent-lane" if line else "absent-lane-runs",
            )
