"""`process`: group raw traces, in place of upstream's `post-traces-processing`."""

from functools import cache
from typing import Unpack

from tracefix.config.options import RunOptions, container_named, reject_unknown, run_options
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.errors import TracefixError
from tracefix.parallel.memory import DEFAULT_MEMORY, MemoryBudget
from tracefix.parallel.runner import Runner
from tracefix.repair.process import FolderProcessor
from tracefix.repair.workspace import RepairContext
from tracefix.results import Result
from tracefix.rules.base import RepairOptions
from tracefix.storage.groupings import recorded_groupings
from tracefix.storage.output import Destination
from tracefix.storage.output_plan import OutputPlan
from tracefix.trace.containers import ContainerName
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder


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
    **options: Unpack[RunOptions],
) -> Result:
    """Group the raw kernels of a folder, a raw list or a tree, and list those that are whole.

    The result's findings are those of the kernels that were left off the list.
    """
    reject_unknown(options, RunOptions)
    budget, output_plan = (
        MemoryBudget.of(memory, tmp, check_space),
        OutputPlan("process", path, output),
    )
    folders = [
        folder for folder in output_plan.folders() if folder.kernel_files or folder.raw_lists
    ]
    if not folders and output_plan.is_one_folder:
        raise TracefixError(
            f"{output_plan.root}: there are no raw traces here (kernel-N.trace, kernelslist)"
        )
    order = RepairContext(
        BUILT_IN_ONLY.rule_config,
        RepairOptions(salvage=salvage),
        grouping_only=True,
        container=to and container_named(to),
        verify_raw=delete_raw,
    )
    with Runner(
        [folder.absolute for folder in folders], max_jobs=budget.max_jobs, **run_options(options)
    ) as runner:
        # An output tree has one journal for all its folders, so that is read only once.
        read_groupings = cache(recorded_groupings)

        def process_folder(folder: Folder, destination: Destination) -> None:
            transaction = destination.transaction
            in_output = read_groupings(transaction.folder) if transaction and output else {}
            FolderProcessor(folder, destination, output_plan.root, in_output).run(
                order, budget, runner
            )

        return output_plan.run(folders, process_folder)
