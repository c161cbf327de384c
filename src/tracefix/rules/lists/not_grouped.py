from collections.abc import Iterable

from tracefix.rules.base import REPAIR, ListFix, Problem
from tracefix.rules.list_rebuilding import ListRebuildingRule
from tracefix.rules.policy import Policy
from tracefix.simulators.symptoms import CANNOT_READ_RAW, Cause
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place


class NotGrouped(ListRebuildingRule):
    """Raw kernels were never grouped, or grouping stopped before the end.

    The tracer writes the lines of all warps interleaved, and the simulator needs them warp by
    warp. Upstream's `post-traces-processing` and `tracefix process` do that grouping.
    """

    name = "not-grouped"
    example = """
        0 0 0 0 0000 ffffffff 1 R1 MOV 0 0        <- block 0,0,0, warp 0
        0 0 0 1 0000 ffffffff 1 R1 MOV 0 0        <- block 0,0,0, warp 1
    """
    repair = "Groups them, as `tracefix process` does, and lists them."
    causes = (Cause("raw", *CANNOT_READ_RAW),)
    policy = Policy.CACHEABLE | Policy.NEEDS_GROUPING

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        if raw.totals and not raw.totals.misplaced:
            message = "this raw kernel is complete, but has not been grouped"
            yield Problem(message, fix=REPAIR, cause="raw")

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.kernels:
            if _grouped_version(entry, folder):
                message = f"the list names the raw file {entry.name}, and not the grouped one"
                yield Problem(message, Place(entry.line), fix=REPAIR, cause="raw")

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        new_names = {
            entry.name: name
            for entry in listing.kernels
            if (name := _grouped_version(entry, folder))
        }
        if new_names:
            action = Action("replaced {count} raw file name{s} in the list with the grouped file")
            return ListFix(listing.renamed(new_names), action, len(new_names))
        return super().fix_list(listing, folder) if folder.ungrouped_raw_files(listing) else None


def _grouped_version(entry: Entry, folder: Folder) -> str | None:
    """Return the grouped file of a line that names a raw file, if the folder has one."""
    return folder.grouped_file(entry.name) if names.is_raw(entry.name) else None
