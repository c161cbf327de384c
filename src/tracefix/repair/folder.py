"""The workflow of `repair` for one folder: fix its lists, repair its kernels, write the lists."""

from collections.abc import Iterator
from dataclasses import dataclass

from tracefix.checker import suggest
from tracefix.checker.conclusion import FolderFindings, conclude
from tracefix.checker.file_finding import FileFinding
from tracefix.checker.folders import with_list_findings
from tracefix.checker.origins import Origins
from tracefix.checker.verdicts import add_verdict
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings, SettingsFinder
from tracefix.display import plural
from tracefix.parallel.runner import Runner
from tracefix.repair.batch import BatchRepair, inputs_for, wanted_kernels
from tracefix.repair.context import GroupingLimits, KernelInputs, KernelResult, RepairContext
from tracefix.repair.diff import FolderDiff, OnDiff
from tracefix.repair.disk_space import require_disk_space
from tracefix.repair.lists import ListRepair
from tracefix.repair.retraced import later_runs, with_later_runs
from tracefix.rules.base import RepairOptions
from tracefix.rules.compat.unknown_opcode import substitution_action
from tracefix.rules.lists.unlisted_kernel import UnlistedKernel
from tracefix.storage.output import Destination
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList


@dataclass(frozen=True)
class FolderRepair:
    """The arguments of one `repair`, which is run on each of its folders."""

    options: RepairOptions
    drop_broken: bool
    limits: GroupingLimits
    finder: SettingsFinder
    runner: Runner
    # The folder that the files of findings are relative to.
    root: str
    # Only for a dry run.
    on_diff: OnDiff | None = None

    def run(self, folder: Folder, destination: Destination) -> None:
        """Repair a folder, and add what was done and what is left to the destination's result."""
        settings = self.finder.for_folder(folder)
        list_repairs, kernels = self._plan(folder, settings.rule_config, destination.is_copy)
        context = RepairContext(
            rule_config=settings.rule_config,
            options=self.options,
            staging=destination.staging,
            memory=self.limits.memory.share(self.runner, len(kernels)),
            tmp=self.limits.tmp,
        )
        if self.limits.check_space:
            require_disk_space(kernels, context)
        results = BatchRepair(context, self.runner, destination).run(
            kernels, self.limits.memory.max_sorters
        )
        if self.on_diff:
            diff = FolderDiff(folder, destination, self.on_diff)
            for inputs in kernels:
                diff.show_kernel(inputs, results[inputs.name], context)
            destination.on_write = diff.show_small_file
        destination.copy_statistics(folder)

        lists = []
        for repair in list_repairs:
            repair.follow_kernels(results, self.drop_broken)
            destination.add_notices(repair.notices)
            lists.append(
                destination.write_list(repair.before, repair.after, repair.changes, folder)
            )
        destination.carry_weights(folder, lists)
        left = _what_is_left(folder, settings, lists, results, destination)
        add_verdict(destination.result.report, left, self.root)
        destination.add_notices(self._notices(folder, results, left.findings))

    def _plan(
        self, folder: Folder, rule_config: RuleConfig, must_copy: bool
    ) -> tuple[list[ListRepair], list[KernelInputs]]:
        """Return the lists with the rules' fixes applied, and the kernels that they then name."""
        origins = Origins(folder)

        def plan() -> tuple[list[ListRepair], list[KernelInputs]]:
            repairs = [ListRepair(listing, folder, rule_config) for listing in folder.lists]
            for repair in repairs:
                repair.apply_fixes()
            wanted = wanted_kernels(folder, (repair.after for repair in repairs))
            kernels = (inputs_for(folder, origins, name, must_copy) for name in wanted)
            return repairs, with_later_runs(filter(None, kernels), folder.retraced)

        repairs, kernels = plan()
        folder.retraced = later_runs(folder, folder.lists, kernels, rule_config, self.runner)
        return plan() if folder.retraced else (repairs, kernels)

    def _notices(
        self, folder: Folder, results: dict[str, KernelResult], left: list[FileFinding]
    ) -> Iterator[str]:
        """Yield a notice wherever the user may have expected more than was done."""
        if folder.is_single_kernel:
            for name, result in results.items():
                if result.name not in (None, name):
                    yield (
                        f"wrote {result.name}, but a kernel list that names {name} still does. "
                        "Run repair on the folder to update it"
                    )
        templates = {change.template for result in results.values() for change in result.changes}
        has_unlisted = any(finding.rule == UnlistedKernel.name for finding in left)
        if self.options.salvage and has_unlisted and not templates:
            yield (
                "--salvage works only on listed kernels. "
                "If an earlier repair took the truncated one off the list, undo that first"
            )
        if unchecked := sum(not result.is_checked for result in results.values()):
            yield (
                f"a dry run does not group, so the lines of {plural(unchecked, 'raw kernel')} "
                "were not checked. A real run may find more to repair, or errors that remain"
            )
            return
        for old, new in self.options.substitute:
            if substitution_action(old, new).what not in templates:
                yield f"--substitute {old}={new} changed no line"


def _what_is_left(
    folder: Folder,
    settings: Settings,
    lists: list[KernelList],
    results: dict[str, KernelResult],
    destination: Destination,
) -> FolderFindings:
    """Return the findings of the folder as it now is, without reading any kernel again."""
    written = {result.name for result in results.values() if result.name}
    untouched = set() if destination.is_copy else folder.files
    repaired = folder.with_files(destination.path, written | untouched, lists)
    repaired.fault = folder.fault
    listed = {entry.name for listing in lists for entry in listing.kernels}
    # Where no list could be written, every kernel's findings say why.
    by_kernel = {
        name: result.findings
        for name, result in results.items()
        if not listed or (result.name or name) in listed
    }
    if destination.is_copy and results and not (written or listed):
        # The list rules would only say that an empty output is the wrong folder.
        findings = [finding for found in by_kernel.values() for finding in found]
    else:
        findings = with_list_findings(repaired, settings, by_kernel)
    findings += (
        result.refusal for name, result in results.items() if result.refusal and name in by_kernel
    )
    is_complete = all(result.is_checked for result in results.values())
    return conclude(
        repaired, settings, list(map(suggest.after_repair, findings)), len(by_kernel), is_complete
    )
