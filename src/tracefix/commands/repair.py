"""`repair`: make traces simulate, in place or in another folder."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Unpack

from tracefix.checker.skipped import report_skipped_folder
from tracefix.config.options import CheckOptions, as_strings, reject_unknown, run_options
from tracefix.config.settings import Settings, SettingsFinder
from tracefix.errors import TracefixError
from tracefix.parallel.memory import DEFAULT_MEMORY
from tracefix.parallel.runner import Runner
from tracefix.repair.context import GroupingLimits
from tracefix.repair.folder import FolderRepair
from tracefix.results import Result
from tracefix.rules.base import RepairOptions
from tracefix.simulators.releases import known_binary_versions
from tracefix.storage.output_plan import OutputPlan
from tracefix.trace.files import PathLike

_OPCODE = re.compile(r"[A-Z][A-Z0-9_]*(\.[A-Za-z0-9_]+)*")
_MAX_OPCODE_LENGTH = 60


def repair(
    path: PathLike | None = None,
    *,
    output: PathLike | None = None,
    drop_after_exit: bool = False,
    drop_broken: bool = False,
    salvage: bool = False,
    relabel: int | None = None,
    substitute: Mapping[str, str] | Sequence[str] | None = None,
    dry_run: bool = False,
    backup: bool = True,
    memory: int | str = DEFAULT_MEMORY,
    tmp: PathLike | None = None,
    check_space: bool = True,
    **options: Unpack[CheckOptions],
) -> Result:
    """Fix every error that the arguments allow, and return what was changed and what is left.

    Args:
        path: A trace folder, kernel list, kernel file, or tree of folders. See `check`.
        output: The folder to write into. By default the traces are repaired in place.
        drop_after_exit: Delete what lanes ran after their EXIT, instead of narrowing its mask.
        drop_broken: Take kernels that still have an error off the list.
        salvage: Make truncated or incomplete kernels run, by adding EXITs and shrinking the grid.
        relabel: The binary version to give every kernel whose opcodes are all in its table.
        substitute: Opcodes to replace, as a mapping or as strings of the form "OLD=NEW".
        dry_run: Report what would change, and write nothing.
        backup: Keep the originals in `.tracefix/`, so that `undo` can restore them.
        memory: The memory for grouping raw kernels, across all jobs, in bytes or as in "2G".
        tmp: The folder in which grouping spills what exceeds `memory`.
        check_space: Refuse to start grouping if the disk clearly has no room.
        options: See `CheckOptions`.
    """
    reject_unknown(options, CheckOptions)
    allowed = RepairOptions(drop_after_exit, salvage, relabel, _substitutions(substitute or {}))
    limits, finder = (
        GroupingLimits.from_arguments(memory, tmp, check_space),
        SettingsFinder(options),
    )
    plan = OutputPlan(
        "repair", path, output, dry_run, backup, resume_key=repr((allowed, drop_broken))
    )
    folders = plan.folders()
    for folder in folders:
        _check_relabel(relabel, finder.for_folder(folder.path))
    with Runner([folder.absolute for folder in folders], **run_options(options)) as runner:
        root = plan.root if output is None else os.fspath(output)
        job = FolderRepair(allowed, drop_broken, limits, finder, runner, root)
        return plan.run(folders, job.run, report_skipped_folder)


def _substitutions(given: Mapping[str, str] | Sequence[str]) -> tuple[tuple[str, str], ...]:
    if not isinstance(given, Mapping):
        pairs = [pair.partition("=") for text in as_strings(given) for pair in text.split(",")]
        if not all(old and new for old, _, new in pairs):
            raise TracefixError("--substitute: write each pair as OLD=NEW, as in F2FP=F2F")
        given = {old: new for old, _, new in pairs}
    return tuple((_opcode(old), _opcode(new)) for old, new in given.items())


def _opcode(text: str) -> str:
    text = text.strip().upper() if text.islower() else text.strip()
    if (
        not _OPCODE.fullmatch(text)
        or len(text) > _MAX_OPCODE_LENGTH
        or text.partition(".")[0] == "EXIT"
    ):
        raise TracefixError(
            f"--substitute: '{text}' is not an opcode that can be replaced, as in F2FP=F2F"
        )
    return text


def _check_relabel(version: int | None, settings: Settings) -> None:
    known = known_binary_versions(settings.rule_config.target.releases)
    if version is not None and version not in known:
        raise TracefixError(
            f"--relabel {version}: the simulator has opcode tables only for "
            f"{', '.join(map(str, known))}"
        )
