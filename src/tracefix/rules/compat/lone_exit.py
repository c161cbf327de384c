from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Problem, RepairOptions, Rule
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import synthetic_line
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp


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
            line = synthetic_line(
                kernel.header, (*(warp.block or (0, 0, 0)), warp.id or 0), 0, 0, "NOP"
            )
            action = Action(
                "put an idle NOP before {count} lone EXIT{s}", "one more issue slot each"
            )
            yield Edit(warp.start, warp.start, line, action, invented=1)
