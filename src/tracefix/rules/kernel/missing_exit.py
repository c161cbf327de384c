from collections.abc import Iterable

from tracefix.rules._salvage import Salvaged
from tracefix.rules._shared import (
    DROP_BROKEN,
    GRAMMAR_MARKS,
    SALVAGE,
    body_of,
    ends_at_barrier,
    lane_names,
)
from tracefix.rules.base import Problem
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp


class MissingExit(Salvaged):
    """Lanes never exit, or a warp is empty, in a file that is not cut.

    Tracing with an `INSTR_END` window gives this in every warp, and so does deleting a warp's
    last lines. It counts warps.
    """

    name = "missing-exit"
    repair = "`--salvage` adds an EXIT for the lanes still alive."

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if warp.damaged or warp.surplus:
            return
        if not warp.found:
            yield Problem(
                "the warp has no instructions", warp.place, cure=SALVAGE, cause="empty-warp"
            )
        elif alive := warp.lanes & ~warp.exited:
            cause = "ends-too-soon" if warp.found == 1 or ends_at_barrier(warp) else "no-exit"
            at = warp.place_of(warp.last_line, warp.end - 1)
            message = f"the warp ends here without an EXIT for {lane_names(alive)}"
            yield Problem(message, at, cure=SALVAGE, cause=cause)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        body = body_of(kernel)
        if (
            body.unfinished_warps
            and not body.filled_blocks
            and GRAMMAR_MARKS.isdisjoint(body.anomalies)
        ):
            # The warps are counted already. This adds that there is nothing to salvage.
            yield Problem("no warp has a line", times=0, cure=DROP_BROKEN, cause="empty-warp")
