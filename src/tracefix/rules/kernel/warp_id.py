from collections.abc import Iterable

from tracefix.rules._copied_warps import has_only_copies
from tracefix.rules.advice import DROP_BROKEN_TEXT, SALVAGE
from tracefix.rules.anomalies import Wording, problems_from_anomalies
from tracefix.rules.base import Problem
from tracefix.rules.policy import Policy
from tracefix.rules.salvage import SalvagedRule
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import MISSING_WARP, Cause, fails, may_fail
from tracefix.trace.kernel import Kernel

# The scanner finds these in scanner.c, at each `warp` line and at the end of each thread block.
_WORDINGS = {
    "warp-range": Wording(
        "the thread block has too few threads for a warp with this id", "warp-range"
    ),
    "warp-repeated": Wording(
        "an earlier warp of this thread block has the same id", "repeated-warp"
    ),
    "warp-missing": Wording("the thread block that ends here lacks this warp", "lacking-warp"),
}


class WarpId(SalvagedRule):
    """A thread block lacks a warp, has one twice, or has more warps than its threads fill.

    An exact copy of a warp is harmless if the block lacks none, and `bad-structure` reports it.
    """

    name = "warp-id"
    example = """
        -block dim = (64,1,1)
        warp = 0
        #END_TB                                   <- warp 1 is missing
    """
    repair = f"`--salvage` drops extra warps and fills in missing ones. {DROP_BROKEN_TEXT}"
    causes = (
        Cause(
            "repeated-warp",
            may_fail(ALL_RELEASES, messages.EMPTY_WARP, otherwise="runs only the later of the two"),
        ),
        Cause("warp-range", fails(ALL_RELEASES, messages.SEGFAULT)),
        Cause("lacking-warp", *MISSING_WARP),
    )
    policy = Policy.CACHEABLE | Policy.REPORTED_AT_BLOCK_END | Policy.AFFECTS_READER

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        if has_only_copies(kernel):
            return ()
        return problems_from_anomalies(kernel, _WORDINGS, SALVAGE)
