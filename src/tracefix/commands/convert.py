"""`convert`: write traces in another container."""

from functools import partial
from typing import Unpack

from tracefix.checker.skipped import report_skipped_folder
from tracefix.config.options import RunOptions, container_named, reject_unknown
from tracefix.export.conversion import convert_folder
from tracefix.export.kernels import require_complete_lists
from tracefix.parallel.runner import Runner
from tracefix.results import Result
from tracefix.storage.output_plan import OutputPlan
from tracefix.trace.containers import ContainerName
from tracefix.trace.files import PathLike


def convert(
    path: PathLike | None, output: PathLike, *, to: ContainerName, **options: Unpack[RunOptions]
) -> Result:
    """Write the listed kernels and their lists into another folder, in another container.

    Each kernel is read back and compared with its source.

    Args:
        path: A trace folder, kernel list, kernel file, or tree of folders. See `check`.
        output: The folder to write into, which must be new or empty.
        to: The container to write.
        options: See `RunOptions`.
    """
    reject_unknown(options, RunOptions)
    container = container_named(to)
    plan = OutputPlan("convert", path, output, resume_key=repr(container))
    folders = plan.folders()
    for folder in folders:
        require_complete_lists(folder)
    with Runner([folder.absolute for folder in folders], **options) as runner:
        job = partial(convert_folder, container=container, runner=runner, root=plan.root)
        return plan.run(folders, job, report_skipped_folder)
