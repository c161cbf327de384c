from collections.abc import Iterable

from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.lists._entries import stems_on_all_lists
from tracefix.rules.policy import Policy
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class UnlistedKernel(BuiltInRule):
    """A kernel file is not in any list, so it will not be simulated.

    That may be what you want. It is also what is left when `repair` takes a kernel off the list,
    and when a list is truncated exactly at the end of a line.
    """

    name = "unlisted-kernel"
    kind = "warning"
    example = """
        $ cat kernelslist.g
        kernel-1.traceg
        $ ls kernel-*
        kernel-1.traceg  kernel-2.traceg
    """
    policy = Policy.ABOUT_PRESENCE

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        others = folder.files - {entry.name for entry in listing.kernels}
        kernels = sorted(filter(names.is_kernel, others), key=names.launch_order)
        listed = stems_on_all_lists(listing, folder) if kernels else None
        if listed is None or listing.fragment:
            return
        # A kernel may have a raw and a grouped file, and is reported once.
        for stem, name in {names.stem(name): name for name in kernels}.items():
            if stem not in listed:
                yield Problem("this kernel is not listed, so it will not be simulated", file=name)
