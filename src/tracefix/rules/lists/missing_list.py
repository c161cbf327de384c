from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Problem
from tracefix.rules.lists._rebuild import RebuildsList, why_no_kernels
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class MissingList(RebuildsList):
    """The folder has no `kernelslist.g`.

    If it has no kernels either, the tracer wrote nothing: there was no GPU, the program crashed
    before its first launch, or the kernel range matched none.
    """

    name = "missing-list"
    repair = "Rebuilds the list from the raw list, or else from the file names."

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.exists:
            return
        if not folder.kernel_files:
            yield Problem(f"no such file, and {why_no_kernels(folder)}", cause="no-list")
        elif not folder.never_grouped(listing):
            yield Problem(
                "no such file, though the kernels are there", cure=REPAIR, cause="no-list"
            )
