"""Repairing one folder: its lists and its kernels."""

from collections.abc import Iterator
from dataclasses import dataclass

from tracefix.checker.folders import add_verdict, list_findings, stale_findings
from tracefix.checker.origins import Origins
from tracefix.config.options import CheckOptions
from tracefix.config.settings import Settings, SettingsFinder
from tracefix.parallel.memory import MemoryBudget
from tracefix.parallel.runner import Runner
from tracefix.repair.batch import assign, mend_kernels, wanted_kernels
from tracefix.repair.disk_space import refuse_without_room
from tracefix.repair.kernel import KernelInputs, KernelResult
from tracefix.repair.lists import ListRepair
from tracefix.repair.retraced import later_runs, with_later_runs
from tracefix.repair.workspace import RepairContext
from tracefix.results import Result
from tracefix.rules.base import RepairOptions
from tracefix.storage.output import Destination, write_list
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


def _plan(
    folder: Folder, origins: Origins, settings: Settings, is_copy: bool
) -> tuple[list[ListRepair], list[KernelInputs]]:
    """Return the lists with the rules' fixes applied, and the work on their kernels."""
    plans = [ListRepair(each, folder, settings.rule_config) for each in folder.lists]
    for plan in plans:
        plan.fix()
    wanted = wanted_kernels(folder, (plan.after for plan in plans))
    assignments = (assign(folder, origins, name, is_copy) for name in wanted)
    return plans, with_later_runs(filter(None, assignments), folder.retraced)


@dataclass(frozen=True)
class FolderRepair:
    allowed: RepairOptions
    drop_broken: bool
    budget: MemoryBudget
    finder: SettingsFinder
    runner: Runner
    # What the files of findings are relative to.
    root: str
    options: CheckOptions

    def run(self, folder: Folder, destination: Destination) -> None:
        settings = self.finder.for_folder(folder.path)
        origins = Origins(folder)
        plans, work = _plan(folder, origins, settings, destination.is_copy)
        folder.retraced = later_runs(folder, folder.lists, work, settings.rule_config, self.runner)
        if folder.retraced:
            plans, work = _plan(folder, origins, settings, destination.is_copy)
        order = RepairContext(settings.rule_config, self.allowed, destination.staging)
        order = self.budget.applied_to(order, self.runner, len(work))
        if self.budget.check_space:
            refuse_without_room(work, order)
        mended = mend_kernels(work, order, self.runner, destination)
        destination.copy_statistics(folder)
        lists = []
        for plan in plans:
            plan.follow(mended, self.drop_broken)
            destination.result.report.notices += plan.notices
            lists.append(write_list(plan.before, plan.after, plan.changes, folder, destination))
        self._report_what_is_left(folder, lists, mended, destination, settings)
        destination.result.report.notices += self._surprises(folder, mended, destination.result)

    def _surprises(
        self, folder: Folder, mended: dict[str, KernelResult], result: Result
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
        mended: dict[str, KernelResult],
        destination: Destination,
        settings: Settings,
    ) -> None:
        present = {each.name for each in mended.values() if each.name}
        untouched = set() if destination.is_copy else folder.files
        later = folder.with_files(destination.path, present | untouched, lists)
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
