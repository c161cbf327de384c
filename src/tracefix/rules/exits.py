"""The other rules on how a warp ends."""

from collections.abc import Iterable

from tracefix.rules.common import (
    DROP_BROKEN,
    GRAMMAR_MARKS,
    SALVAGE,
    body_of,
    ends_at_barrier,
    lane_names,
)
from tracefix.rules.contract import REPAIR, Dialect, Problem, RepairOptions, Rule
from tracefix.rules.salvage import Salvaged
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import invent_line
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp


class ZeroMaskExit(Rule):
    """An EXIT that no lane takes.

    This is normal: the guard of `@P0 EXIT` was false in every lane, and the simulator issues the
    line and retires nobody. It is noted because people who grep for EXIT suspect these first. It
    counts lines.
    """

    name = "zero-mask-exit"
    kind = "note"

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base == "EXIT" and not shape.active:
            yield Problem("an EXIT that no lane takes, which is normal")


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
            and GRAMMAR_MARKS.isdisjoint(body.marks)
        ):
            # The warps are counted already. This adds that there is nothing to salvage.
            yield Problem("no warp has a line", times=0, cure=DROP_BROKEN, cause="empty-warp")


class LoneExit(Rule):
    """A warp's only line is its EXIT.

    dev25 retires such a warp before the line is issued, and then waits for it for ever. No GPU
    writes one: it comes from filling an empty warp by hand.
    """

    name = "lone-exit"
    kind = "fit"
    every_warp = False
    repair = "Puts a NOP that no lane runs before the EXIT."

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if warp.found == 1 and warp.exits and not warp.damaged:
            at = warp.place_of(warp.last_line, warp.end - 1)
            yield Problem("this EXIT is its warp's only line", at, cure=REPAIR, cause="lone-exit")

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        for _ in self.check_warp(warp, kernel):
            line = invent_line(
                kernel.header, (*(warp.block or (0, 0, 0)), warp.id or 0), 0, 0, "NOP"
            )
            action = Action(
                "put an idle NOP before {count} lone EXIT{s}", "one more issue slot each"
            )
            yield Edit(warp.start, warp.start, line, action, invented=1)
