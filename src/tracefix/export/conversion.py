"""The workflow of `convert` for one folder."""

from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.export.kernels import ExportContext, export_kernels, listed_launches, report_export
from tracefix.parallel.runner import Runner
from tracefix.storage.output import Destination
from tracefix.trace.containers import ContainerName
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
