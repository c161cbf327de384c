from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules._shared import stems_on_all_lists
from tracefix.rules.base import Problem, Rule
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class LostKernel(Rule):
    """The statistics file has traced kernels that are neither listed nor present.

    The folder is an incomplete copy, or files were deleted together with their lines in the list.
    A simulation covers only part of what was traced, which may be what you want.
    """

    name = "lost-kernel"
    kind = "warning"

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        listed = stems_on_all_lists(listing, folder)
        if listed is None:
            return
        known = listed | set(map(names.stem, folder.kernel_files))
        if lost := [stem for stem, row in folder.rows.items() if row.lines and stem not in known]:
            yield Problem(
                f"the statistics file has {plural(len(lost), 'traced kernel')} with neither a file "
                f"nor a line in a list, from {lost[0]} on",
                times=len(lost),
            )
