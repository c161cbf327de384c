from collections.abc import Iterable

from tracefix.rules._shared import DROP_BROKEN, DROP_BROKEN_TEXT, Wording, problems_from_anomalies
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, fails, silently
from tracefix.trace.kernel import Kernel

# The scanner finds these in scanner.c, as it follows the markers.
_WORDINGS = {
    "marker": Wording("{} is not a valid marker here", "outside-block"),
    "outside": Wording("{} is outside any thread block or warp", "outside-block"),
    "nested": Wording("a thread block begins before the previous one has ended", "nested-block"),
    "no-block-id": Wording(
        "the thread block that ends here has no 'thread block' line", "no-block-id"
    ),
    "no-count": Wording("a warp has no 'insts' line", "outside-block"),
}


class BadStructure(BuiltInRule):
    """Thread block or warp markers are missing, misspelt or out of order.

    The check resumes at the next marker. It does not count the lines or lanes of the warp around
    the fault, so one fault gives one finding.
    """

    name = "bad-structure"
    example = """
        0040 ffffffff 0 EXIT 0 0
        #BEGIN_TB                                 <- no #END_TB before it
    """
    repair = DROP_BROKEN_TEXT
    causes = (
        Cause(
            "outside-block",
            fails(ALL_RELEASES, messages.OUTSIDE_THREAD_BLOCK, messages.OUT_OF_RANGE),
        ),
        Cause(
            "nested-block",
            fails(
                ALL_RELEASES, "thread block start before the previous one", messages.OUT_OF_RANGE
            ),
        ),
        Cause("no-block-id", silently(ALL_RELEASES, "runs, with a thread block that has no id")),
    )
    policy = (
        Policy.CACHEABLE
        | Policy.INVALIDATES_COUNTS
        | Policy.REPORTED_AT_BLOCK_END
        | Policy.STRUCTURAL
    )

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        return problems_from_anomalies(kernel, _WORDINGS, DROP_BROKEN)
