from collections.abc import Iterable

from tracefix.rules._shared import place_of
from tracefix.rules.base import REPAIR, ListFix, Problem, Rule
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class TrailingMemcpy(Rule):
    """Copies follow the last kernel.

    The program really made them, or the kernel after them was lost. They cannot affect any result.
    """

    name = "trailing-memcpy"
    kind = "fit"
    repair = "Drops them."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.kernels and not listing.fragment and (copies := listing.trailing_memcpys):
            message = "the list ends in a copy, with no kernel after it"
            yield Problem(message, place_of(copies[0]), len(copies), REPAIR, cause="trailing-copy")

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix:
        action = Action("dropped {count} copy line{s} after the last kernel")
        return ListFix(listing.without_trailing_memcpys(), action, len(listing.trailing_memcpys))
