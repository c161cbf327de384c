from collections.abc import Iterable

from tracefix.rules._salvage import Salvaged
from tracefix.rules._shared import (
    SALVAGE,
    body_of,
    marked,
)
from tracefix.rules.base import Problem
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place

_BLOCK_IDS = {
    "block-outside": ("this block's id lies outside the grid", "block-id"),
    "block-repeated": ("this block's id has occurred before", "block-id"),
}


class BlockId(Salvaged):
    """Block ids repeat, or lie outside the grid.

    Releases before 2.0 only print them, so there this is a warning. In a raw file such an id
    corrupts the memory of upstream's post-processor, and is an error.
    """

    name = "block-id"
    kind = "warning"
    repair = "`--salvage` renumbers the blocks, and leaves such raw lines out."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        # Surplus blocks cannot all have good ids, and are one fault.
        if body_of(kernel).blocks > kernel.header.blocks:
            return ()
        return marked(kernel, _BLOCK_IDS, SALVAGE)

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        if raw.totals and raw.totals.out_of_range[0]:
            times, line = raw.totals.out_of_range
            message = (
                "this raw line's block or warp id is out of range for the header's grid and block"
            )
            yield Problem(message, Place(line), times, SALVAGE, "error", "raw-id")
