from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules._shared import (
    SALVAGE,
)
from tracefix.rules.base import REPAIR, Problem, RepairOptions, Rule
from tracefix.trace import markers
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

RECOUNTED = Action("recounted 'insts' in {count} warp{s}")


class InstCount(Rule):
    """A warp's `insts` differs from the lines that follow.

    This is what deleting lines by hand leaves. It counts warps.
    """

    name = "inst-count"
    every_warp = False
    repair = "Recounts, if the warp's lines are readable and its lanes all exit."

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if warp.found != warp.declared and not warp.damaged:
            yield Problem(
                f"'insts' says {warp.declared:,} and the warp has {plural(warp.found, 'line')}",
                warp.place_of(warp.count_line, warp.count_offset),
                cure=SALVAGE if warp.lanes & ~warp.exited else REPAIR,
                cause="extra-lines" if warp.found > warp.declared else "lacking-lines",
            )

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if any(problem.cure == REPAIR for problem in self.check_warp(warp, kernel)):
            yield Edit(warp.count_offset, warp.start, markers.count_line(warp.found), RECOUNTED)
