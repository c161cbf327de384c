from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules.advice import SALVAGE
from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, fails
from tracefix.trace import markers
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

_RECOUNTED = Action("corrected 'insts' in {count} warp{s}")
# The simulator allocates as many instructions as `insts` says. This many take about a gigabyte.
_HUGE_EXCESS = 10_000_000


class InstCount(BuiltInRule):
    """A warp's `insts` line does not match the number of instructions that follow.

    Deleting lines by hand causes this. The finding counts warps.
    """

    name = "inst-count"
    example = """
        insts = 3                                 <- two lines follow
        0000 ffffffff 1 R1 MOV 0 0
        0020 ffffffff 0 EXIT 0 0
    """
    repair = "Corrects the count, if all of the warp's lines are valid and all of its lanes exit."
    causes = (
        Cause("extra-lines", fails(ALL_RELEASES, messages.OUT_OF_RANGE)),
        Cause("lacking-lines", fails(ALL_RELEASES, messages.SEGFAULT, messages.LANES_STILL_ACTIVE)),
        Cause(
            "huge-count",
            fails(
                ALL_RELEASES, messages.OUT_OF_MEMORY, messages.SEGFAULT, messages.LANES_STILL_ACTIVE
            ),
        ),
    )
    every_warp = False
    policy = Policy.STRUCTURAL | Policy.AFFECTS_READER

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if _is_miscounted(warp):
            yield Problem(
                f"'insts' is {warp.declared:,}, but the warp has {plural(warp.found, 'line')}",
                warp.place_of(warp.count_line, warp.count_offset),
                fix=REPAIR if _all_lanes_exit(warp) else SALVAGE,
                cause=_cause_of(warp),
            )

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if _is_miscounted(warp) and _all_lanes_exit(warp):
            yield Edit(warp.count_offset, warp.start, markers.count_line(warp.found), _RECOUNTED)


def _is_miscounted(warp: Warp) -> bool:
    return warp.found != warp.declared and not warp.damaged


def _cause_of(warp: Warp) -> str:
    if warp.found > warp.declared:
        return "extra-lines"
    return "huge-count" if warp.declared - warp.found >= _HUGE_EXCESS else "lacking-lines"


def _all_lanes_exit(warp: Warp) -> bool:
    return not warp.lanes & ~warp.exited
