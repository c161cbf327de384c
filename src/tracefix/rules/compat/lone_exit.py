from collections.abc import Iterable

from tracefix.rules._warps import ids_of, last_line_of
from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators import messages
from tracefix.simulators.releases import before, between, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import synthetic_line
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

_ADDED_NOP = Action(
    "put a zero-mask NOP before {count} lone EXIT{s}", "each takes one more issue slot"
)


class LoneExit(BuiltInRule):
    """A warp's only instruction is its EXIT.

    dev25 retires such a warp before the instruction is issued, and then waits for it forever. No
    GPU produces one: it comes from filling an empty warp by hand.
    """

    name = "lone-exit"
    kind = "fit"
    example = """
        insts = 1
        0000 ffffffff 0 EXIT 0 0
    """
    repair = "Puts a NOP with no active lane before the EXIT."
    causes = (
        Cause(
            "lone-exit",
            harmless(before("dev25") + since("2.0")),
            fails(between("dev25", before="2.0"), messages.DEADLOCK),
        ),
    )
    every_warp = False

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if _is_lone_exit(warp):
            message = "this EXIT is its warp's only instruction"
            yield Problem(message, last_line_of(warp), fix=REPAIR, cause="lone-exit")

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if _is_lone_exit(warp):
            line = synthetic_line(kernel.header, ids_of(warp), 0, 0, "NOP")
            yield Edit(warp.start, warp.start, line, _ADDED_NOP, invented=1)


def _is_lone_exit(warp: Warp) -> bool:
    return warp.found == 1 and bool(warp.exits) and not warp.damaged
