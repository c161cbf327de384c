"""`convert`: write traces in another container."""

from typing import Unpack

from tracefix.config.options import RunOptions, container_named, reject_unknown
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.export.kernels import Export, export_kernels, listed_kernels, report_export
from tracefix.parallel.runner import Workers
from tracefix.results import Result
from tracefix.storage.output import Destination, write_list
from tracefix.storage.output_plan import Writing
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder
from tracefix.trace.names import Container


def convert(
    path: PathLike | None, output: PathLike, *, to: Container, **options: Unpack[RunOptions]
) -> Result:
    """Write the listed kernels and their list into `output`. Each is read back and compared."""
    reject_unknown(options, RunOptions)
    container = container_named(to)
    writing = Writing("convert", path, output, fresh_for=container)
    folders = writing.folders()
    for folder in folders:
        listed_kernels(folder)

    with Workers(options, [folder.absolute for folder in folders]) as workers:

        def convert_folder(folder: Folder, destination: Destination) -> None:
            assert destination.staging is not None
            export = Export(BUILT_IN_ONLY.profile, destination.staging, container)
            results = export_kernels(folder, listed_kernels(folder), export, workers, destination)
            destination.copy_statistics(folder)
            new_names = {name: each.name for name, each in results.items() if each.name}
            for listing in folder.lists:
                write_list(listing, listing.renamed(new_names), [], folder, destination)
            report_export(folder, results, destination, writing.root, BUILT_IN_ONLY)

        return writing.run(folders, convert_folder)
