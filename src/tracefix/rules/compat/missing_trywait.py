from collections.abc import Iterable

from tracefix.rules.base import Dialect, Problem, Rule
from tracefix.trace.summaries import Shape


class MissingTrywait(Rule):
    """A replay region has no `TRYWAIT` to end it.

    The post-processor of release 2.0 deletes waits on mbarriers that it sees no arrival for, and
    looks only at the first address of each arrival. Only the raw file can restore them. If
    grouping again leaves this finding, nothing in the kernel arrives at that mbarrier and the wait
    was rightly dropped: go on with `--ignore missing-trywait`.
    """

    name = "missing-trywait"
    kind = "fit"
    repair = "Groups the kernel again, if its raw file is there."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base == "REPLAY_END" and not shape.tally:
            yield Problem("the replay region that ends here has no TRYWAIT", cause="no-trywait")
