"""`process`: group raw traces, as upstream's `post-traces-processing` does."""

from collections.abc import Callable
from functools import cache
from typing import Unpack

from tracefix.config.options import RunOptions, container_named, reject_unknown
from tracefix.errors import TracefixError
from tracefix.findings import Report
from tracefix.parallel.memory import DEFAULT_MEMORY
from tracefix.parallel.runner import Runner
from tracefix.repair.context import GroupingLimits
from tracefix.repair.follow.workflow import follow_tracer
from tracefix.repair.process import FolderProcessor, ProcessOptions, folders_to_process
from tracefix.results import Result
from tracefix.storage.groupings import recorded_groupings
from tracefix.storage.output import Destination
from tracefix.trace.containers import ContainerName
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder
from tracefix.writing.output_plan import OutputPlan


def process(
    path: PathLike | None = None,
    *,
    output: PathLike | None = None,
    to: ContainerName | None = None,
    salvage: bool = False,
    delete_raw: bool = False,
    memory: int | str = DEFAULT_MEMORY,
    tmp: PathLike | None = None,
    check_space: bool = True,
    follow: bool = False,
    pid: int | None = None,
    on_report: Callable[[Report], None] | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Group raw kernels, and list those that are complete.

    The result's findings are those of the kernels that were left off the list.

    Args:
        path: A trace folder, raw list, raw kernel, or tree of folders. See `check`.
        output: The folder to write into. By default the kernels go beside their raw files.
        to: The container to write. By default it is that of each raw file.
        salvage: Also group truncated kernels, and make them run.
        delete_raw: Delete each raw file once its grouped kernel is proven to hold all of it.
        memory: The memory for grouping, across all jobs, in bytes or as in "2G".
        tmp: The folder in which grouping spills what exceeds `memory`.
        check_space: Refuse to start if the disk clearly has no room.
        follow: Group each kernel as soon as the tracer has finished it, until `pid` ends or
            SIGINT arrives. `path` is then a folder or a tree, which need not exist yet.
        pid: With `follow`, the id of the traced program's process.
        on_report: With `follow`, called at once with the first error or warning of each kind,
            and with notices, as a report that has nothing else.
        options: See `RunOptions`.
    """
    reject_unknown(options, RunOptions)
    limits = GroupingLimits.from_arguments(memory, tmp, check_space)
    process_options = ProcessOptions(
        container_named(to) if to else None, salvage, delete_raw, limits
    )
    if follow:
        return follow_tracer(path, output, pid, process_options, on_report, options)
    if pid is not None:
        raise TracefixError("--pid says when --follow ends, so it needs --follow")
    plan = OutputPlan("process", path, output)
    folders = folders_to_process(plan)
    # An output tree has one journal for all its folders, so that is read only once.
    read_groupings = cache(recorded_groupings)
    paths = [folder.absolute for folder in folders]

    with Runner(paths, max_jobs=limits.memory.max_sorters, **options) as runner:

        def process_folder(folder: Folder, destination: Destination) -> None:
            transaction = destination.transaction
            in_output = read_groupings(transaction.folder) if transaction and output else {}
            FolderProcessor(folder, destination, plan.root, in_output).run(process_options, runner)

        return plan.run(folders, process_folder)
