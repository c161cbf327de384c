"""`repair`: make traces simulate, in place or into another folder."""

import os
import re
from collections.abc import Mapping
from typing import Unpack

from tracefix.config.options import CheckOptions, reject_unknown, run_options
from tracefix.config.settings import Settings, SettingsFinder
from tracefix.errors import TracefixError
from tracefix.parallel.memory import DEFAULT_MEMORY, MemoryBudget
from tracefix.parallel.runner import Runner
from tracefix.repair.folder import FolderRepair
from tracefix.results import Result
from tracefix.rules.base import RepairOptions
from tracefix.storage.output_plan import OutputPlan
from tracefix.trace import names
from tracefix.trace.files import PathLike

_OPCODE = re.compile(r"[A-Z][A-Z0-9_]*(\.[A-Za-z0-9_]+)*")


def repair(
    path: PathLike | None = None,
    *,
    output: PathLike | None = None,
    drop_after_exit: bool = False,
    drop_broken: bool = False,
    salvage: bool = False,
    relabel: int | None = None,
    substitute: Mapping[str, str] | None = None,
    dry_run: bool = False,
    backup: bool = True,
    memory: int | str = DEFAULT_MEMORY,
    tmp: PathLike | None = None,
    check_space: bool = True,
    **options: Unpack[CheckOptions],
) -> Result:
    """Mend every error that can be mended with what the arguments allow."""
    reject_unknown(options, CheckOptions)
    allowed = RepairOptions(drop_after_exit, salvage, relabel, _substitutions(substitute or {}))
    budget, finder = MemoryBudget.of(memory, tmp, check_space), SettingsFinder(options)
    output_plan = OutputPlan("repair", path, output, dry_run, backup, (allowed, drop_broken))
    folders = output_plan.folders()
    for folder in folders:
        _check_relabel(relabel, finder.for_folder(folder.path))
    sorts = any(names.is_raw(name) for folder in folders for name in folder.kernel_files)
    max_jobs = budget.max_jobs if sorts else None
    with Runner(
        [folder.absolute for folder in folders], max_jobs=max_jobs, **run_options(options)
    ) as runner:
        root = output_plan.root if output is None else os.fspath(output)
        job = FolderRepair(allowed, drop_broken, budget, finder, runner, root, options)
        return output_plan.run(folders, job.run)


def _substitutions(pairs: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    def opcode(text: str) -> str:
        text = text.strip().upper() if text.islower() else text.strip()
        if not _OPCODE.fullmatch(text) or len(text) > 60 or text.partition(".")[0] == "EXIT":
            raise TracefixError(
                f"--substitute: '{text}' is not an opcode that can be replaced, as in F2FP=F2F"
            )
        return text

    return tuple((opcode(old), opcode(new)) for old, new in pairs.items())


def _check_relabel(version: int | None, settings: Settings) -> None:
    known = {
        number
        for release in settings.rule_config.target.releases
        for number in release.binary_versions
    }
    if version is not None and version not in known:
        raise TracefixError(
            f"--relabel {version}: the tables are those of {', '.join(map(str, sorted(known)))}"
        )
