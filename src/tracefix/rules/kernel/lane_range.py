from collections.abc import Iterable

from tracefix.rules._warps import lane_names
from tracefix.rules.advice import DROP_BROKEN_TEXT, SALVAGE
from tracefix.rules.base import Problem
from tracefix.rules.salvage import SalvagedRule
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import WRONG_RESULTS, Cause, fails, silently
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp


class LaneRange(SalvagedRule):
    """An active mask has lanes that the warp does not have.

    The last warp of a thread block is partial unless the block has a multiple of 32 threads. The
    usual cause is an EXIT that was added by hand with the mask `ffffffff`.
    The finding counts warps.
    """

    name = "lane-range"
    example = """
        -block dim = (8,1,1)
        0040 ffffffff 0 EXIT 0 0                  <- only lanes 0-7 exist
    """
    repair = f"`--salvage` removes those lanes from the masks. {DROP_BROKEN_TEXT}"
    causes = (
        Cause(
            "absent-lane",
            fails(before("dev25"), messages.LANE_NOT_ACTIVE),
            silently(since("dev25"), WRONG_RESULTS),
        ),
        Cause("absent-lane-runs", silently(ALL_RELEASES, WRONG_RESULTS)),
    )

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        nonexistent = warp.seen & ~warp.lanes
        if not nonexistent or warp.surplus:
            return
        bad_exit = next((line for line in warp.exits if line.mask & nonexistent), None)
        yield Problem(
            f"an active mask has {lane_names(nonexistent)}, "
            f"but the warp has only {lane_names(warp.lanes)}",
            warp.place_of(bad_exit.line, bad_exit.offset) if bad_exit else warp.place,
            fix=SALVAGE,
            cause="absent-lane" if bad_exit else "absent-lane-runs",
        )
