from collections.abc import Iterable

from tracefix.rules._shared import DROP_BROKEN, marked
from tracefix.rules.base import Problem, Rule
from tracefix.trace.kernel import Kernel

_STRUCTURE = {
    "marker": ("{} is not a marker that can stand here", "outside-block"),
    "outside": ("{} stands outside any block or warp", "outside-block"),
    "nested": ("a block begins before the one before it has ended", "nested-block"),
    "no-block-id": ("the block that ends here has no 'thread block' line", "no-block-id"),
    "no-count": ("a warp has no 'insts' line", "outside-block"),
}


class BadStructure(Rule):
    """Block and warp markers are missing, misspelt or out of order.

    The scanner takes up the thread again at the next marker. It does not count the lines or
    lanes of a warp around the fault, so one fault gives one finding.
    """

    name = "bad-structure"
    repair = "`--drop-broken` takes the kernel off the list."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        return marked(kernel, _STRUCTURE, DROP_BROKEN)
