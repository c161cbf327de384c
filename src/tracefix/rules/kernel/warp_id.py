from collections.abc import Iterable

from tracefix.rules._salvage import Salvaged
from tracefix.rules._shared import (
    SALVAGE,
    marked,
)
from tracefix.rules.base import Problem
from tracefix.trace.kernel import Kernel

_WARP_IDS = {
    "warp-range": ("the block has too few threads for a warp of this number", "warp-range"),
    "warp-repeated": ("this warp has occurred before in its block", "repeated-warp"),
    "warp-missing": ("the block that ends here lacks this warp", "lacking-warp"),
}


class WarpId(Salvaged):
    """A block lacks a warp, has one twice, or has one beyond its threads."""

    name = "warp-id"
    repair = "`--salvage` drops surplus warps and fills in missing ones; or `--drop-broken`."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        return marked(kernel, _WARP_IDS, SALVAGE)
