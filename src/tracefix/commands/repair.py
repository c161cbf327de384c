"""`repair`: make traces simulate, in place or into another folder."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Unpack

from tracefix.commands.budget import DEFAULT_MEMORY, Budget, refuse_without_room
from tracefix.commands.destination import Destination, Writing
from tracefix.commands.drafts import Order
from tracefix.commands.mend import Assignment, Mended
from tracefix.commands.mending import assign, mend_kernels, wanted_kernels, write_list
from tracefix.commands.options import CheckOptions, PathLike, reject_unknown
from tracefix.commands.origins import Origins
from tracefix.commands.relist import Relisting
from tracefix.commands.retraced import later_runs, with_later_runs
from tracefix.commands.settings import Settings, SettingsFinder
from tracefix.commands.verdicts import add_verdict, list_findings, stale_findings
from tracefix.commands.workers import Workers
from tracefix.errors import TracefixError
from tracefix.results import Result
from tracefix.rules.contract import RepairOptions
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList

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
    budget, finder = Budget.of(memory, tmp, check_space), SettingsFinder(options)
    writing = Writing("repair", path, output, dry_run, backup, (allowed, drop_broken))
    folders = writing.folders()
    for folder in folders:
        _check_relabel(relabel, finder.for_folder(folder.path))
    sorts = any(names.is_raw(name) for folder in folders for name in folder.kernel_files)
    most_jobs = budget.most_jobs if sorts else None
    with Workers(options, [folder.absolute for folder in folders], most_jobs) as workers:
        root = writing.root if output is None else os.fspath(output)
        job = _Repair(allowed, drop_broken, budget, finder, workers, root, options)
        return writing.run(folders, job.run)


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
        number for release in settings.profile.target.releases for number in release.binary_versions
    }
    if version is not None and version not in known:
        raise TracefixError(
            f"--relabel {version}: the tables are those of {', '.join(map(str, sorted(known)))}"
        )


def _plan(
    folder: Folder, origins: Origins, settings: Settings, is_copy: bool
) -> tuple[list[Relisting], list[Assignment]]:
    """Return the lists with the rules' fixes applied, and the work on their kernels."""
    plans = [Relisting(each, folder, settings.profile) for each in folder.lists]
    for plan in plans:
        plan.fix()
    wanted = wanted_kernels(folder, (plan.after for plan in plans))
    assignments = (assign(folder, origins, name, is_copy) for name in wanted)
    return plans, with_later_runs(filter(None, assignments), folder.retraced)


@dataclass(frozen=True)
class _Repair:
    allowed: RepairOptions
    drop_broken: bool
    budget: Budget
    finder: SettingsFinder
    workers: Workers
    # What the files of findings are relative to.
    root: str
    options: CheckOptions

    def run(self, folder: Folder, destination: Destination) -> None:
        settings = self.finder.for_folder(folder.path)
        origins = Origins(folder)
        plans, work = _plan(folder, origins, settings, destination.is_copy)
        folder.retraced = later_runs(folder, folder.lists, work, settings.profile, self.workers)
        if folder.retraced:
            plans, work = _plan(folder, origins, settings, destination.is_copy)
        order = Order(settings.profile, self.allowed, destination.staging)
        order = self.budget.applied_to(order, self.workers, len(work))
        if self.budget.check_space:
            refuse_without_room(work, order)
        mended = mend_kernels(work, order, self.workers, destination)
        destination.copy_statistics(folder)
        lists = []
        for plan in plans:
            plan.follow(mended, self.drop_broken)
            destination.result.report.notices += plan.notices
            lists.append(write_list(plan.before, plan.after, plan.changes, folder, destination))
        self._report_what_is_left(folder, lists, mended, destination, settings)
        destination.result.report.notices += self._surprises(folder, mended, destination.result)

    def _surprises(
        self, folder: Folder, mended: dict[str, Mended], result: Result
    ) -> Iterator[str]:
        """Where the user may have expected more than was done."""
        changes = [change for each in mended.values() for change in each.changes]
        for name, each in mended.items() if folder.is_single_kernel else ():
            if each.name not in (None, name):
                yield (
                    f"{name} is now {each.name}, and no list was changed: repair the folder for "
                    "that"
                )
        unlisted = any(
            each.rule == "unlisted-kernel" for each in result.report.folders[-1].findings
        )
        if self.allowed.salvage and unlisted and not changes:
            yield (
                "--salvage takes only listed kernels: if a repair took the cut one off, undo "
                "that first"
            )
        for old, new in self.allowed.substitute:
            if not any(change.template.startswith(f"replaced {old} with") for change in changes):
                yield f"--substitute {old}={new} changed no line in {folder.target}"

    def _report_what_is_left(
        self,
        folder: Folder,
        lists: list[KernelList],
        mended: dict[str, Mended],
        destination: Destination,
        settings: Settings,
    ) -> None:
        present = {each.name for each in mended.values() if each.name}
        untouched = set() if destination.is_copy else folder.files
        later = folder.imagined(destination.path, present | untouched, lists)
        later.fault = folder.fault
        listed = {entry.name for listing in lists for entry in listing.kernels}
        # Where no list could be written, every kernel's findings say why.
        examined = {
            name: each.findings
            for name, each in mended.items()
            if not listed or (each.name or name) in listed
        }
        # An output that got no kernel would only be called the wrong folder.
        is_empty_copy = destination.is_copy and mended and not (present or listed)
        findings = [] if is_empty_copy else list_findings(later, settings, examined)
        findings += (finding for each in examined.values() for finding in each)
        for finding in stale_findings(findings):
            finding.fix = None  # This repair was the fix, and it did not help.
        report = destination.result.report
        add_verdict(report, later, self.root, settings, findings, len(examined), self.options)
