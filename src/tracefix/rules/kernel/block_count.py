from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules.advice import DROP_BROKEN_TEXT, SALVAGE
from tracefix.rules.anomalies import has_structure_errors
from tracefix.rules.base import Problem
from tracefix.rules.policy import Policy
from tracefix.rules.salvage import SalvagedRule
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import MISSING_WARP, Cause, silently
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place


class BlockCount(SalvagedRule):
    """The file has fewer or more thread blocks than its grid.

    The simulator reads as many thread blocks as the grid has, in file order. If blocks are missing
    only from the end, `truncated-kernel` reports it.
    """

    name = "block-count"
    example = """
        -grid dim = (3,1,1)
        thread block = 0,0,0
        thread block = 2,0,0                      <- block 1 is missing
    """
    repair = f"`--salvage` sets the grid to the thread blocks that are there. {DROP_BROKEN_TEXT}"
    causes = (
        Cause("lacking-blocks", *MISSING_WARP),
        Cause("extra-blocks", silently(ALL_RELEASES, "never reads the last thread blocks")),
    )
    policy = Policy.CACHEABLE | Policy.SUGGESTS_LOST_LINES

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        declared, found = kernel.header.blocks, kernel.body.blocks
        if found != declared and not has_structure_errors(kernel):
            yield Problem(
                f"the grid has {plural(declared, 'thread block')}, but the file has {found:,}",
                Place(kernel.header.line_of("grid dim")),
                abs(found - declared),
                fix=SALVAGE,
                cause="extra-blocks" if found > declared else "lacking-blocks",
            )
