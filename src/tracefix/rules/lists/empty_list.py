from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Problem
from tracefix.rules.lists._rebuild import RebuildsList, why_no_kernels
from tracefix.rules.lists.missing_list import MissingList
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class EmptyList(RebuildsList):
    """The list names no kernel.

    An interrupted post-processor of release 2.0 leaves this, and so does a second run of dev25's.
    """

    name = "empty-list"
    repair = MissingList.repair

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.exists and not (listing.kernels or listing.fault or listing.fragment):
            cause = "only-copies" if listing.trailing_memcpys else "no-kernels"
            if folder.kernel_files:
                other = folder.fallback_list(listing)
                message = "the list names no kernel" + (
                    f"; they are on {other.name}" if other else ""
                )
                yield Problem(message, cure=REPAIR, cause=cause)
            else:
                yield Problem(
                    f"the list names no kernel, and {why_no_kernels(folder)}", cause=cause
                )
