from collections.abc import Iterable

from tracefix.rules._shared import stems_on_all_lists
from tracefix.rules.base import Problem, Rule
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class UnlistedKernel(Rule):
    """A kernel file is on no list, so it will not be simulated.

    That may be what you want. It is also what a kernel that `repair` took off the list looks like,
    and what a list cut at the end of a line leaves.
    """

    name = "unlisted-kernel"
    kind = "warning"

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        listed = stems_on_all_lists(listing, folder)
        if listed is None or listing.fragment:
            return
        unlisted = (name for name in folder.kernel_files if names.stem(name) not in listed)
        for name in {names.stem(name): name for name in unlisted}.values():
            yield Problem("this kernel is on no list, and will not be simulated", file=name)
