"""The workflow of `convert` for one folder that is written elsewhere, and the sizes it reports."""

import os
from collections.abc import Iterable
from contextlib import suppress

from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.export.kernels import ExportContext, export_kernels, listed_launches, report_export
from tracefix.parallel.runner import Runner
from tracefix.results import Conversion
from tracefix.simulators.releases import ALL_RELEASES, reading
from tracefix.storage.output import Destination
from tracefix.trace.containers import ContainerName, container_of
from tracefix.trace.folder import Folder


def convert_folder(
    folder: Folder, destination: Destination, container: ContainerName, runner: Runner, root: str
) -> None:
    """Write a folder's kernels in that container, with its statistics files and its lists."""
    assert destination.staging is not None
    context = ExportContext(BUILT_IN_ONLY.rule_config, destination.staging, container)
    results = export_kernels(folder, listed_launches(folder), context, runner, destination)
    destination.copy_statistics(folder)
    new_names = {name: result.name for name, result in results.items() if result.name}
    destination.carry_weights(folder, (listing.renamed(new_names) for listing in folder.lists))
    for listing in folder.lists:
        destination.write_list(listing, listing.renamed(new_names), [], folder)
    report_export(folder, results, destination, BUILT_IN_ONLY, root)
    originals = (folder.grouped_file(name) or name for name in new_names)
    add_sizes(destination, stored_size(folder.absolute, originals), list(new_names.values()))


def stored_size(folder: str | os.PathLike[str], kernels: Iterable[str]) -> int:
    """Return the total size of those of the files that exist."""
    total = 0
    for name in set(kernels):
        with suppress(OSError, ValueError):
            total += os.path.getsize(os.path.join(folder, name))
    return total


def add_sizes(destination: Destination, size_before: int, kernels: list[str]) -> None:
    """Add a converted folder, whose kernels now have these names, to the result's totals."""
    total = destination.result.conversion or Conversion(0, 0, list(ALL_RELEASES))
    total.bytes_before += size_before
    total.bytes_after += stored_size(destination.path, kernels)
    for container in {container_of(name).name for name in kernels}:
        total.readable_by = [name for name in total.readable_by if name in reading(container)]
    destination.result.conversion = total
