"""`convert`: write traces in another container."""

from collections.abc import Callable
from functools import partial
from typing import Unpack

from tracefix.config.options import RunOptions, container_named, reject_unknown
from tracefix.export.conversion import convert_folder
from tracefix.export.in_place import convert_in_place, link_targets
from tracefix.export.kernels import require_complete_lists
from tracefix.parallel.runner import Runner
from tracefix.results import Result
from tracefix.trace.containers import ContainerName
from tracefix.trace.files import PathLike
from tracefix.writing.output_plan import OutputPlan


def convert(
    path: PathLike | None = None,
    output: PathLike | None = None,
    *,
    to: ContainerName,
    backup: bool = True,
    **options: Unpack[RunOptions],
) -> Result:
    """Write the listed kernels in another container, and give their lists the new names.

    Each kernel is read back and compared with its source. In place, an original is removed only if
    the two are equal.

    Args:
        path: A trace folder, kernel list, kernel file, or tree of folders. See `check`.
        output: The folder to write into, which must be new or empty. By default the traces are
            converted in place.
        to: The container to write.
        backup: In place, keep the originals in `.tracefix/`, so that `undo` can restore them.
            Otherwise each is deleted as soon as it has been replaced.
        options: See `RunOptions`.
    """
    reject_unknown(options, RunOptions)
    container = container_named(to)
    plan = OutputPlan("convert", path, output, backup=backup, resume_key=repr(container))
    folders = plan.folders()
    for folder in folders:
        require_complete_lists(folder)
    with Runner([folder.absolute for folder in folders], **options) as runner:
        workflow: Callable[..., None] = convert_folder
        if output is None:
            workflow = partial(convert_in_place, linked=link_targets(folders))
        job = partial(workflow, container=container, runner=runner, root=plan.root)
        return plan.run(folders, job)
