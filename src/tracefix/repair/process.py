"""Grouping and listing the raw kernels of one folder."""

from dataclasses import replace

from tracefix.checker.folders import add_verdict, errors_in, errors_notice
from tracefix.checker.origins import Origins
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.display import plural
from tracefix.findings import Finding
from tracefix.parallel.memory import MemoryBudget
from tracefix.parallel.runner import Runner
from tracefix.repair.batch import assign, mend_kernels, wanted_kernels
from tracefix.repair.disk_space import refuse_without_room
from tracefix.repair.kernel import KernelInputs, KernelResult
from tracefix.repair.process_lists import ListPlan, plan_lists
from tracefix.repair.raw_deletion import RawDeletion
from tracefix.repair.retraced import later_runs, with_later_runs
from tracefix.repair.workspace import RepairContext
from tracefix.results import Change
from tracefix.rules.lists._rebuild import rebuild_caveat
from tracefix.rules.lists.several_runs import describe_other_runs
from tracefix.storage.lock import refuse_if_being_written
from tracefix.storage.output import Destination, write_list
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.provenance import RecordedGrouping

_SALVAGEABLE = {"truncated-kernel", "block-id", "bad-instruction"}
_UNUSABLE = {"truncated-kernel", "bad-container", "unreadable-file", "stale-kernel"}


class FolderProcessor:
    def __init__(
        self,
        folder: Folder,
        destination: Destination,
        root: str,
        groupings_in_output: dict[str, RecordedGrouping],
    ) -> None:
        self._folder, self._destination, self._root = folder, destination, root
        self._target = Folder(destination.path) if destination.is_copy else folder
        self._report = destination.result.report
        self._origins, self._groupings_in_output = Origins(folder), groupings_in_output

    def run(self, order: RepairContext, budget: MemoryBudget, runner: Runner) -> None:
        if self._destination.is_copy:
            refuse_if_being_written(self._folder.absolute)
        plans, wanted, work = self._plan()
        # An output that has no list yet would take its kernels from the source's.
        lists = [plan.before for plan in plans if plan.before.kernels] or self._folder.lists
        self._folder.retraced = later_runs(self._folder, lists, work, order.rule_config, runner)
        if self._folder.retraced:
            plans, wanted, work = self._plan()
        order = replace(order, staging=self._destination.staging)
        order = budget.applied_to(order, runner, len(work))
        if budget.check_space:
            refuse_without_room(work, order, order.verify_raw and not self._destination.is_copy)
        mended = self._group(work, order, runner)
        left_off = {name: why for name in wanted if (why := _why_left_off(name, mended.get(name)))}
        # An output that keeps the earlier run's list keeps that run's statistics too.
        if len(left_off) < len(wanted) or not self._folder.retraced:
            self._destination.copy_statistics(self._folder)
        new_names = {name: each.name for name, each in mended.items() if each.name}
        for plan in plans:
            self._write(plan._replace(complete=plan.complete.without(left_off).renamed(new_names)))
        self._add_verdict(wanted, left_off)
        self._tell_of_unlisted(wanted)
        self._tell_of_other_runs()
        self._tell_of([each for name, each in mended.items() if name not in left_off])

    def _plan(self) -> tuple[list[ListPlan], list[str], list[KernelInputs]]:
        """Return the lists to write, their kernels, and the work on those that have a file."""
        plans = plan_lists(self._folder, self._target)
        wanted = wanted_kernels(self._folder, (plan.complete for plan in plans))
        work = with_later_runs(filter(None, map(self._assign, wanted)), self._folder.retraced)
        return plans, wanted, work

    def _assign(self, name: str) -> KernelInputs | None:
        work = assign(self._folder, self._origins, name, self._destination.is_copy)
        if self._destination.is_copy and (done := self._target.grouped_file(name)):
            recorded = self._groupings_in_output.get(self._destination.prefix + names.stem(done))
            job = self._origins.job_in_output(self._target, done, recorded)
            return KernelInputs(name, job, work and work.raw)
        return work

    def _group(
        self, work: list[KernelInputs], order: RepairContext, runner: Runner
    ) -> dict[str, KernelResult]:
        destination = self._destination
        if not order.verify_raw or not any(each.raw for each in work):
            return mend_kernels(work, order, runner, destination)
        destination.require_writable()
        deletion = RawDeletion(self._folder, self._root, work)
        mended = mend_kernels(work, order, runner, destination, deletion.delete_if_spare)
        destination.record_changes(deletion.changes)
        if deletion.kept:
            self._report.notices.append(
                "raw files kept, since they are truncated or hold more than their output, such as "
                f"core columns: {deletion.kept:,}"
            )
        return mended

    def _write(self, plan: ListPlan) -> None:
        after = plan.complete
        accuracy = "" if plan.has_all_memcpys else rebuild_caveat(self._folder, after.context)
        if count := len(after.kernels):
            what = "listed {count} kernel{s}"
            change = Change("process", after.name, what, count, accuracy=accuracy)
            in_target = replace(self._destination, is_copy=False)
            write_list(plan.before, after, [change], self._target, in_target, self._folder)
        elif plan.before.kernels and after.context in self._folder.retraced:
            self._report.notices.append(
                f"{self._target.path / after.name} still lists the earlier tracing run, because "
                "the later one has no complete kernel"
            )

    def _add_verdict(self, wanted: list[str], left_off: dict[str, list[Finding]]) -> None:
        folder = self._folder
        is_named = folder.only and not folder.is_single_kernel
        read = [folder.named_list] if is_named else list(folder.raw_lists.values())
        findings = [finding for why in left_off.values() for finding in why]
        findings += (
            Finding("bad-list-line", "error", each.name, f"the file {each.fault}")
            for each in read
            if each.fault
        )
        if not wanted and not findings:
            name = min((each.name for each in read), default=names.MAIN_LIST)
            findings.append(Finding("empty-list", "error", name, "the raw list names no kernel"))
        listed = len(wanted) - len(left_off)
        add_verdict(
            self._report,
            folder if findings else self._target,
            self._root,
            BUILT_IN_ONLY,
            findings,
            listed,
            {},
        )
        for finding in findings:
            finding.fix = "tracefix process --salvage" if finding.rule in _SALVAGEABLE else None

    def _tell_of_unlisted(self, wanted: list[str]) -> None:
        """The raw list may have been shortened on purpose, or cut at the end of a line."""
        stems = set(map(names.stem, wanted))
        files = () if self._folder.only else self._folder.kernel_files
        left = [name for name in files if names.is_raw(name) and names.stem(name) not in stems]
        if left and self._folder.retraced:
            self._report.notices.append(
                f"not part of the later tracing run, so not listed: {plural(len(left), 'kernel')}, "
                f"from {left[0]} on"
            )
        elif left:
            self._report.notices.append(
                f"not on the raw list, so not grouped: {plural(len(left), 'raw kernel')}, from "
                f"{left[0]} on. Without that list, every one would be"
            )

    def _tell_of_other_runs(self) -> None:
        written = Folder(self._destination.path)
        for listing in written.grouped_lists if len(written.stats_files) > 1 else ():
            if listing.name == names.MAIN_LIST and (runs := describe_other_runs(listing, written)):
                self._report.notices.append(f"{written.path}: {runs}")

    def _tell_of(self, listed: list[KernelResult]) -> None:
        if skipped := sum(not each.changes and not each.staged for each in listed):
            self._report.notices.append(
                f"already grouped and whole: {skipped:,} of {len(listed):,} kernels"
            )
        self._report.notices += errors_notice(each.findings for each in listed)


def _why_left_off(name: str, mended: KernelResult | None) -> list[Finding]:
    if mended is None:
        raw_name = names.stem(name) + ".trace"
        return [
            Finding(
                "missing-kernel",
                "error",
                raw_name,
                "the tracer listed this kernel, but its file is not there",
            )
        ]
    errors = [finding for finding in mended.findings if finding.severity == "error"]
    if mended.name is not None and _UNUSABLE.isdisjoint(errors_in(errors)):
        return []
    return [replace(each, message=f"{each.message}; it is left off the list") for each in errors]
