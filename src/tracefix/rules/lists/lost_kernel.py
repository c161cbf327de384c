from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.lists._entries import stems_on_all_lists
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class LostKernel(BuiltInRule):
    """The statistics file has traced kernels that are neither listed nor present.

    The folder is an incomplete copy, or files were deleted together with their lines in the list.
    A simulation then covers only part of what was traced, which may be what you want.
    """

    name = "lost-kernel"
    kind = "warning"
    example = """
        stats.csv:     rows for kernel-1.trace and kernel-2.trace
        kernelslist.g: only kernel-1.traceg, which is also the only file
    """

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        listed = stems_on_all_lists(listing, folder) if folder.rows else None
        if listed is None:
            return
        known = listed | set(map(names.stem, filter(names.is_kernel, folder.files)))
        if lost := [stem for stem, row in folder.rows.items() if row.lines and stem not in known]:
            yield Problem(
                f"the statistics file has {plural(len(lost), 'traced kernel')} "
                f"with neither a file nor a line in a list, starting with {lost[0]}",
                times=len(lost),
            )
