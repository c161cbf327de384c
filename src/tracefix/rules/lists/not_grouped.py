from collections.abc import Iterable

from tracefix.rules._shared import place_of
from tracefix.rules.base import REPAIR, ListFix, Problem
from tracefix.rules.lists._rebuild import RebuildsList
from tracefix.trace import names
from tracefix.trace.edit import Action
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.trace_file import TraceFile


class NotGrouped(RebuildsList):
    """Raw traces were never grouped, or grouping stopped part of the way.

    The tracer writes the warps' lines interleaved, and the simulator needs them warp by warp.
    """

    name = "not-grouped"
    repair = "Groups them, as `tracefix process` does, and lists them."

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        if isinstance(source, RawKernel) and source.totals and not source.totals.misplaced:
            yield Problem(
                "this raw kernel is whole, and has not been grouped", cure=REPAIR, cause="raw"
            )

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        for entry in listing.kernels:
            if names.is_raw(entry.name) and folder.grouped_file(entry.name):
                message = f"the list names the raw file {entry.name}, not the grouped one"
                yield Problem(message, place_of(entry), cure=REPAIR, cause="raw")

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        grouped = {
            entry.name: name
            for entry in listing.kernels
            if names.is_raw(entry.name) and (name := folder.grouped_file(entry.name))
        }
        if grouped:
            action = Action("listed {count} grouped file{s} in place of the raw")
            return ListFix(listing.renamed(grouped), action, len(grouped))
        return super().fix_list(listing, folder) if folder.never_grouped(listing) else None
