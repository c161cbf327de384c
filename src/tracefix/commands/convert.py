"""`convert`: write traces in another container."""

from typing import Unpack

from tracefix.config.options import RunOptions, container_named, reject_unknown, run_options
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.export.kernels import ExportContext, export_kernels, listed_kernels, report_export
from tracefix.parallel.runner import Runner
from tracefix.results import Result
from tracefix.storage.output import Destination, write_list
from tracefix.storage.output_plan import OutputPlan
from tracefix.trace.containers import ContainerName
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder


def convert(
    path: PathLike | None, output: PathLike, *, to: ContainerName, **options: Unpack[RunOptions]
) -> Result:
    """Write the listed kernels and their list into `output`. Each is read back and compared."""
    reject_unknown(options, RunOptions)
    container = container_named(to)
    output_plan = OutputPlan("convert", path, output, resume_key=container)
    folders = output_plan.folders()
    for folder in folders:
        listed_kernels(folder)

    with Runner([folder.absolute for folder in folders], **run_options(options)) as runner:

        def convert_folder(folder: Folder, destination: Destination) -> None:
            assert destination.staging is not None
            export = ExportContext(BUILT_IN_ONLY.rule_config, destination.staging, container)
            results = export_kernels(folder, listed_kernels(folder), export, runner, destination)
            destination.copy_statistics(folder)
            new_names = {name: each.name for name, each in results.items() if each.name}
            for listing in folder.lists:
                write_list(listing, listing.renamed(new_names), [], folder, destination)
            report_export(folder, results, destination, output_plan.root, BUILT_IN_ONLY)

        return output_plan.run(folders, convert_folder)
