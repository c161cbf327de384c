from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Problem
from tracefix.rules.list_rebuilding import REBUILD_TEXT, ListRebuildingRule, why_no_kernels
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, fails
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


class MissingList(ListRebuildingRule):
    """The folder has no `kernelslist.g`.

    If it has no kernels either, the tracer wrote nothing: there was no GPU, the program crashed
    before its first launch, the kernel range matched no launch, or
    `NVBIT_INSTRUMENTATION_ENABLED=0` was set.
    """

    name = "missing-list"
    example = """
        $ ls traces
        kernel-1.traceg  kernel-2.traceg
    """
    repair = REBUILD_TEXT
    causes = (Cause("no-list", fails(ALL_RELEASES, messages.CANNOT_OPEN)),)
    policy = Policy.PROTECTED | Policy.INVALIDATES_COUNTS

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        if listing.exists:
            return
        if not folder.kernel_files:
            message = f"the kernel list does not exist, and {why_no_kernels(folder)}"
            yield Problem(message, cause="no-list")
        elif not folder.ungrouped_raw_files(listing):
            message = "the kernel list does not exist, although the kernel files do"
            yield Problem(message, fix=REPAIR, cause="no-list")
