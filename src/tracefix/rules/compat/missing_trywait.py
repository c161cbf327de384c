from collections.abc import Iterable

from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.lost_waits import (
    INSIDE_REGION,
    REGROUP_TEXT,
    cause_of_lost_wait,
    lost_waits,
    may_have_lost_waits,
)
from tracefix.rules.policy import Policy
from tracefix.trace.kernel import Kernel


class MissingTrywait(BuiltInRule):
    """Upstream's post-processor deleted a needed `TRYWAIT` from a replay region.

    This is `dropped-wait` inside the regions that `SPINLOCK_HANDLING_MODE=2` marks. A region
    without a `TRYWAIT` is not reported by itself: a spin lock in global memory never has one, and
    the post-processor rightly deletes the waits on an mbarrier that nothing arrives at.
    """

    name = "missing-trywait"
    kind = "fit"
    example = """
        0000 ffffffff 0 REPLAY_START 0 0 0 0
        0230 ffffffff 0 BRA 0 0 544 0 NoVal       <- the TRYWAIT at 0220 is gone
        0000 ffffffff 0 REPLAY_END 0 0 0 0
    """
    repair = REGROUP_TEXT
    causes = (cause_of_lost_wait(INSIDE_REGION),)
    policy = Policy.FIXED_BY_REGROUPING

    def may_apply(self, kernel: Kernel) -> bool:
        return may_have_lost_waits(kernel)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        return [problem for problem in lost_waits(kernel) if problem.cause == INSIDE_REGION]
