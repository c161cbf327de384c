from collections.abc import Iterable

from tracefix.rules.advice import SALVAGE
from tracefix.rules.anomalies import Wording, problems_from_anomalies
from tracefix.rules.base import Problem
from tracefix.rules.policy import Policy
from tracefix.rules.salvage import SalvagedRule
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import CANNOT_READ_RAW, RUNS_CORRECTLY, Cause, silently
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place

# The scanner finds these in scanner.c, at each `thread block` line.
_WORDINGS = {
    "block-outside": Wording("this thread block's id is outside the grid", "block-id"),
    "block-repeated": Wording("an earlier thread block has the same id", "block-id"),
}


class BlockId(SalvagedRule):
    """Thread block ids repeat, or are outside the grid.

    Every release takes the thread blocks in file order and uses their ids only as labels, so this
    is a warning. In a raw file it is an error, because such an id corrupts the memory of
    upstream's post-processor.
    """

    name = "block-id"
    kind = "warning"
    example = """
        -grid dim = (2,1,1)
        thread block = 0,0,0
        thread block = 0,0,0
    """
    repair = "`--salvage` renumbers the thread blocks, and skips raw lines with such an id."
    causes = (
        Cause("block-id", silently(ALL_RELEASES, RUNS_CORRECTLY, "warning")),
        Cause("raw-id", *CANNOT_READ_RAW),
    )
    policy = Policy.CACHEABLE | Policy.SALVAGEABLE_RAW | Policy.AFFECTS_READER

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        # Extra thread blocks cannot all have valid ids, and `block-count` reports them.
        if kernel.body.blocks > kernel.header.blocks:
            return ()
        return problems_from_anomalies(kernel, _WORDINGS, SALVAGE)

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        if raw.totals:
            times, line = raw.totals.out_of_range
            if times:
                message = "this raw line's thread block or warp id is out of range for the header"
                yield Problem(
                    message, Place(line), times, fix=SALVAGE, severity="error", cause="raw-id"
                )
