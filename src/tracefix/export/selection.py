"""The workflow of `select`: writing the chosen launches, their weights and their list."""

from collections.abc import Collection
from itertools import count

from tracefix.config.settings import Settings
from tracefix.export.filters import Filters, choose_launches
from tracefix.export.kernels import ExportContext, export_kernels, listed_launches, report_export
from tracefix.export.weights import WEIGHTS, weights_file
from tracefix.parallel.runner import Runner
from tracefix.results import Change
from tracefix.storage.output import Destination, lists_as_read
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, kernel_entry


class Selection:
    """The launches of one folder that pass the filters."""

    def __init__(self, folder: Folder, filters: Filters, settings: Settings) -> None:
        """Choose the launches now, so that a wrong filter is refused before anything is written."""
        self._filters, self._settings = filters, settings
        self._launches = choose_launches(folder, filters, settings)

    def write(self, folder: Folder, destination: Destination, runner: Runner, root: str) -> None:
        """Write the selection, and add what was done to the destination's result."""
        assert destination.staging is not None
        blocks = self._filters.blocks
        context = ExportContext(self._settings.rule_config, destination.staging, blocks=blocks)
        files = [launch.file for launch in self._launches.values()]
        results = export_kernels(folder, files, context, runner, destination)

        new_names = {name: result.name for name, result in results.items() if result.name}
        kept = {
            position: launch
            for position, launch in self._launches.items()
            if launch.file in new_names
        }
        template = f"kept {{count}} of {len(listed_launches(folder)):,} launches"
        destination.record_changes([Change("select", names.MAIN_LIST, template, len(kept))])
        sources = lists_as_read(folder)
        if self._filters.unique or blocks:
            weights = weights_file(kept.values(), results)
            destination.write(WEIGHTS, weights, ["weights"], sources)
        listing = _selected_list(folder, kept.keys(), new_names)
        destination.write(names.MAIN_LIST, listing.to_bytes(), ["selected"], sources)
        report_export(folder, results, destination, self._settings, root)


def _selected_list(
    folder: Folder, positions: Collection[int], new_names: dict[str, str]
) -> KernelList:
    """Return the list of the kept launches. Any earlier memcpy may fill what one of them reads."""
    if folder.lists:
        listing = folder.lists[0]
    else:
        listing = KernelList(names.MAIN_LIST, [kernel_entry(folder.named_file or "")])
    position = count()
    entries = (
        entry.rewritten(new_names.get(entry.name, entry.name))
        for entry in listing.entries
        if entry.kind == "copy" or (entry.kind == "kernel" and next(position) in positions)
    )
    return listing.with_entries(entries).without_trailing_memcpys()
