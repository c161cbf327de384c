from collections.abc import Iterable

from tracefix.rules.base import REPAIR, ListFix, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators import messages
from tracefix.simulators.releases import before, between, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.summaries import Place

DROPPED_MEMCPYS = Action("dropped {count} memcpy line{s} after the last kernel")


class TrailingMemcpy(BuiltInRule):
    """The kernel list has memcpys after its last kernel.

    Either the program really made them, or the kernel after them was lost. They cannot affect any
    result.
    """

    name = "trailing-memcpy"
    kind = "fit"
    example = """
        kernel-2.traceg
        MemcpyHtoD,0x00007f0000001000,128         <- the last line
    """
    repair = "Drops them."
    causes = (
        Cause(
            "final-memcpy",
            harmless(before("1.3") + since("2.0")),
            fails(
                between("1.3", before="2.0"),
                messages.NO_KERNEL,
                remark="after it has printed the last kernel's results",
            ),
        ),
    )

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.kernels and not listing.fragment and (memcpys := listing.trailing_memcpys):
            message = "the list ends in a memcpy, with no kernel after it"
            first = next(iter(memcpys))
            yield Problem(
                message, Place(first.line), len(memcpys), fix=REPAIR, cause="final-memcpy"
            )

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix:
        return ListFix(
            listing.without_trailing_memcpys(), DROPPED_MEMCPYS, len(listing.trailing_memcpys)
        )
