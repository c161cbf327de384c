"""`repair`: make traces simulate, in place or in another folder."""

import os
from collections.abc import Callable
from typing import Unpack

from tracefix.config.options import CheckOptions, reject_unknown, run_options
from tracefix.config.settings import SettingsFinder
from tracefix.parallel.memory import DEFAULT_MEMORY
from tracefix.parallel.runner import Runner
from tracefix.repair.arguments import (
    Pairs,
    parse_header_values,
    parse_relabel,
    parse_substitutions,
    possible_value,
    require_opcode_tables,
    resume_key,
)
from tracefix.repair.context import GroupingLimits
from tracefix.repair.folder import FolderRepair
from tracefix.results import Result
from tracefix.rules.base import RepairOptions
from tracefix.rules.header_values import BINARY_VERSION
from tracefix.trace.files import PathLike
from tracefix.writing.output_plan import OutputPlan


def repair(
    path: PathLike | None = None,
    *,
    output: PathLike | None = None,
    drop_after_exit: bool = False,
    drop_broken: bool = False,
    salvage: bool = False,
    relabel: int | Pairs | None = None,
    substitute: Pairs | None = None,
    infer_header: int | None = None,
    set_header: Pairs | None = None,
    pad_odd_warps: bool = False,
    only_errors: bool = False,
    dry_run: bool = False,
    diff: Callable[[bytes], object] | None = None,
    backup: bool = True,
    memory: int | str = DEFAULT_MEMORY,
    tmp: PathLike | None = None,
    check_space: bool = True,
    **options: Unpack[CheckOptions],
) -> Result:
    """Fix every error that the arguments allow, and return what was changed and what is left.

    Arguments that take pairs take a mapping, or strings of the form "KEY=VALUE".

    Args:
        path: A trace folder, kernel list, kernel file, or tree of folders. See `check`.
        output: The folder to write into. By default the traces are repaired in place.
        drop_after_exit: Delete what lanes ran after their EXIT, instead of narrowing its mask.
        drop_broken: Take kernels that still have an error off the list.
        salvage: Make truncated or incomplete kernels run, by adding EXITs and shrinking the grid.
        relabel: The new binary version for every kernel, or for each old version. A kernel is
            relabelled only if all of its opcodes are in the new table.
        substitute: The new opcode for each old one.
        infer_header: The binary version for kernels whose header values are unset. Their `nregs`
            and `shmem` are inferred from their instructions.
        set_header: Values for "shmem", "nregs" or "binary-version", to write into every kernel.
        pad_odd_warps: Add a NOP with no active lane to each warp with an odd number of lines.
        only_errors: Salvage a kernel, or substitute an opcode in it, only to fix an error there.
        dry_run: Report what would change, and write nothing.
        diff: A function that is given a unified diff of the changes, some lines at a time, such as
            the `write` of a binary file. It implies `dry_run`.
        backup: Keep the originals in `.tracefix/`, so that `undo` can restore them.
        memory: The memory for grouping raw kernels, across all jobs, in bytes or as in "2G".
        tmp: The folder in which grouping spills what exceeds `memory`.
        check_space: Refuse to start grouping if the disk clearly has no room.
        options: See `CheckOptions`.
    """
    reject_unknown(options, CheckOptions)
    new_version, relabel_pairs = parse_relabel(relabel)
    if infer_header is not None:
        possible_value(BINARY_VERSION, infer_header, "--infer-header")
    allowed = RepairOptions(
        drop_after_exit=drop_after_exit,
        salvage=salvage,
        relabel=new_version,
        substitute=parse_substitutions(substitute or {}),
        relabel_pairs=relabel_pairs,
        infer_header=infer_header,
        set_header=parse_header_values(set_header or {}),
        pad_odd_warps=pad_odd_warps,
        only_errors=only_errors,
    )
    limits = GroupingLimits.from_arguments(memory, tmp, check_space)
    finder = SettingsFinder(options)
    dry_run = dry_run or diff is not None
    plan = OutputPlan("repair", path, output, dry_run, backup, resume_key(allowed, drop_broken))
    folders = plan.folders()
    for folder in folders:
        require_opcode_tables(allowed, finder.for_path(folder.path).rule_config.target)
    with Runner([folder.absolute for folder in folders], **run_options(options)) as runner:
        root = plan.root if output is None else os.fspath(output)
        job = FolderRepair(allowed, drop_broken, limits, finder, runner, root, diff)
        return plan.run(folders, job.run)
