from collections.abc import Iterable

from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.summaries import Shape


class MissingTrywait(BuiltInRule):
    """A replay region has no `TRYWAIT` to end it.

    The post-processor of release 2.0 deletes waits on mbarriers for which it sees no arrival, and
    it looks only at the first address of each arrival. Only the raw file can restore those waits.
    If the finding remains after grouping again, nothing in the kernel arrives at that mbarrier and
    the wait was rightly dropped: continue with `--ignore missing-trywait`.
    """

    name = "missing-trywait"
    kind = "fit"
    example = """
        0000 ffffffff 0 REPLAY_START 0 0 0 0
        0000 ffffffff 0 REPLAY_END 0 0 0 0
    """
    repair = "Groups the kernel again, if its raw file is there."
    causes = (
        Cause(
            "no-trywait",
            harmless(before("2.0")),
            fails(since("2.0"), messages.DEADLOCK, "warp stuck in replay region"),
        ),
    )
    policy = Policy.FIXED_BY_REGROUPING | Policy.MAY_SURVIVE_REGROUPING

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        has_wait = shape.tally > 0
        if shape.base == "REPLAY_END" and not has_wait:
            yield Problem("the replay region that ends here has no TRYWAIT", cause="no-trywait")
