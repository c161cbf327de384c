"""The workflow of `process` for one folder: group its raw kernels, and list the complete ones."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from tracefix.checker import suggest
from tracefix.checker.conclusion import FolderFindings
from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.origins import Origins
from tracefix.checker.repair_policy import is_salvageable
from tracefix.checker.verdicts import add_verdict, notice_of_errors
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.display import plural
from tracefix.errors import TracefixError
from tracefix.parallel.runner import Runner
from tracefix.repair.batch import BatchRepair, inputs_for, wanted_kernels
from tracefix.repair.context import GroupingLimits, KernelInputs, KernelResult, RepairContext
from tracefix.repair.disk_space import require_disk_space
from tracefix.repair.process_lists import ListPlan, plan_lists
from tracefix.repair.raw_deletion import RawDeletion
from tracefix.repair.retraced import later_runs, with_later_runs
from tracefix.results import Change
from tracefix.rules.base import Problem, RepairOptions
from tracefix.rules.kernel.cuda_graph import CudaGraph, emptied_by_graphs
from tracefix.rules.list_rebuilding import rebuild_caveat, why_no_kernels
from tracefix.rules.lists.bad_list_line import BadListLine
from tracefix.rules.lists.empty_list import EmptyList
from tracefix.rules.lists.missing_kernel import MissingKernel
from tracefix.rules.lists.several_runs import describe_other_runs
from tracefix.rules.policy import Policy
from tracefix.storage.lock import refuse_if_being_written
from tracefix.storage.output import Destination
from tracefix.trace import names
from tracefix.trace.containers import ContainerName
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.provenance import RecordedGrouping
from tracefix.writing.output_plan import OutputPlan


@dataclass(frozen=True)
class ProcessOptions:
    """The arguments of one `process`."""

    container: ContainerName | None
    salvage: bool
    delete_raw: bool
    limits: GroupingLimits


class _Plan(NamedTuple):
    lists: list[ListPlan]
    # The kernels on those lists, and the files of those that have any.
    wanted: list[str]
    kernels: list[KernelInputs]


def folders_to_process(plan: OutputPlan) -> list[Folder]:
    """Return the folders that have kernels or a raw list. Raise if the only one has neither."""
    folders = [folder for folder in plan.folders() if folder.kernel_files or folder.raw_lists]
    if not folders and plan.is_one_folder:
        raise TracefixError(
            f"{plan.root}: there are no raw traces here (kernel-N.trace, kernelslist)"
        )
    return folders


class FolderProcessor:
    """Groups one folder into its destination."""

    def __init__(
        self,
        folder: Folder,
        destination: Destination,
        root: str,
        groupings_in_output: dict[str, RecordedGrouping],
    ) -> None:
        """`root` is the folder that the user gave. An output has its own journal of groupings."""
        self._folder, self._destination, self._root = folder, destination, root
        self._target = Folder(destination.path) if destination.is_copy else folder
        self._origins, self._groupings_in_output = Origins(folder), groupings_in_output

    def group_only(
        self, wanted: list[str], options: ProcessOptions, runner: Runner
    ) -> dict[str, KernelResult]:
        """Group some kernels of a folder that is still being traced, and write no list."""
        self._find_later_runs([], self._kernels(wanted), runner)
        return self._group(self._kernels(wanted), options, runner, {})

    def run(
        self,
        options: ProcessOptions,
        runner: Runner,
        done: Mapping[str, KernelResult] | None = None,
    ) -> list[KernelResult]:
        """Group the folder, add that to the destination's result, and return the listed kernels.

        `done` has results of `group_only`, by stem, whose files have not changed since.
        """
        if self._destination.is_copy:
            refuse_if_being_written(self._folder.absolute)
        plan = self._plan()
        # An output that has no list yet would take its kernels from the source's.
        lists = [
            list_plan.before for list_plan in plan.lists if list_plan.before.kernels
        ] or self._folder.lists
        self._find_later_runs(lists, plan.kernels, runner)
        if self._folder.retraced:
            plan = self._plan()

        results = self._group(plan.kernels, options, runner, done or {})
        of_graphs = emptied_by_graphs(self._folder)
        left_off = {
            name: why
            for name in plan.wanted
            if (why := why_left_off(name, results.get(name), of_graphs))
        }
        # An output that keeps the earlier run's list keeps that run's statistics too.
        if len(left_off) < len(plan.wanted) or not self._folder.retraced:
            self._destination.copy_statistics(self._folder)
        new_names = {name: result.name for name, result in results.items() if result.name}
        for list_plan in plan.lists:
            self._write_list(list_plan, list_plan.complete.without(left_off).renamed(new_names))

        self._add_verdict(plan.wanted, left_off)
        listed = [result for name, result in results.items() if name not in left_off]
        self._destination.add_notices(self._notices(plan.wanted, listed))
        return listed

    def _plan(self) -> _Plan:
        lists = plan_lists(self._folder, self._target)
        wanted = wanted_kernels(self._folder, (list_plan.complete for list_plan in lists))
        return _Plan(lists, wanted, self._kernels(wanted))

    def _kernels(self, wanted: Iterable[str]) -> list[KernelInputs]:
        return with_later_runs(filter(None, map(self._inputs_for, wanted)), self._folder.retraced)

    def _find_later_runs(
        self, lists: list[KernelList], kernels: list[KernelInputs], runner: Runner
    ) -> None:
        """Add to `Folder.retraced`, where `--follow` keeps what the kernels it replaced showed."""
        folder = self._folder
        found = later_runs(folder, lists, kernels, BUILT_IN_ONLY.rule_config, runner)
        for context, run in found.items():
            if run.has_kernels or context not in folder.retraced:
                folder.retraced[context] = run

    def _inputs_for(self, name: str) -> KernelInputs | None:
        inputs = inputs_for(self._folder, self._origins, name, self._destination.is_copy)
        if self._destination.is_copy and (done := self._target.grouped_file(name)):
            recorded = self._groupings_in_output.get(self._destination.prefix + names.stem(done))
            grouped = self._origins.kernel_file_in_output(self._target, done, recorded)
            return KernelInputs(name, grouped, inputs.raw if inputs else None)
        return inputs

    def _group(
        self,
        kernels: list[KernelInputs],
        options: ProcessOptions,
        runner: Runner,
        done: Mapping[str, KernelResult],
    ) -> dict[str, KernelResult]:
        destination, memory = self._destination, options.limits.memory
        # A kernel that was accepted may yet be stale, once others have shown a later run.
        known = {
            inputs.name: done[stem]
            for inputs in kernels
            if (stem := names.stem(inputs.name)) in done
            and names.context(stem) not in self._folder.retraced
        }
        context = RepairContext(
            rule_config=BUILT_IN_ONLY.rule_config,
            options=RepairOptions(salvage=options.salvage),
            staging=destination.staging,
            memory=memory.share(runner, len(kernels) - len(known)),
            tmp=options.limits.tmp,
            container=options.container,
            salvage_only=True,
            verify_raw=options.delete_raw,
        )
        if options.limits.check_space:
            require_disk_space(
                kernels, context, frees_raw=options.delete_raw and not destination.is_copy
            )
        if not (options.delete_raw and any(inputs.raw for inputs in kernels)):
            return BatchRepair(context, runner, destination).run(kernels, memory.max_sorters, known)

        destination.require_writable()
        deletion = RawDeletion(self._folder, self._root, kernels)
        batch = BatchRepair(context, runner, destination, on_commit=deletion.delete_if_redundant)
        results = batch.run(kernels, memory.max_sorters, known)
        destination.record_changes(deletion.changes)
        destination.add_notices(deletion.notices())
        return results

    def _write_list(self, plan: ListPlan, listing: KernelList) -> None:
        if listing.kernels:
            caveat = "" if plan.has_all_memcpys else rebuild_caveat(self._folder, listing.context)
            change = Change(
                "process",
                listing.name,
                "listed {count} kernel{s}",
                len(listing.kernels),
                accuracy=caveat,
            )
            # `plan.before` was read in the output itself, so it needs no copying.
            in_target = replace(self._destination, is_copy=False)
            in_target.write_list(plan.before, listing, [change], self._target, self._folder)
        elif plan.before.kernels and listing.context in self._folder.retraced:
            notice = (
                f"{self._target.path / listing.name} still lists the earlier tracing run, "
                "because the later one has no complete kernel"
            )
            self._destination.add_notices([notice])

    def _add_verdict(self, wanted: list[str], left_off: dict[str, list[FileFinding]]) -> None:
        folder = self._folder
        is_list_named = folder.named_file and not folder.is_single_kernel
        read = [folder.named_list] if is_list_named else list(folder.raw_lists.values())
        findings = [finding for why in left_off.values() for finding in why]
        findings += (
            FileFinding.error(BadListLine, listing.name, f"the file {listing.fault}")
            for listing in read
            if listing.fault
        )
        if not wanted and not findings:
            name = min((listing.name for listing in read), default=names.MAIN_LIST)
            message = "the raw list names no kernel"
            if folder.rows and not folder.kernel_files:
                message += f", and {why_no_kernels(folder)}"
            findings.append(FileFinding.error(EmptyList, name, message))
        # Findings are about the source's files. Without any, the verdict is the output's.
        checked = FolderFindings(
            folder if findings else self._target,
            BUILT_IN_ONLY,
            list(map(with_suggestion, findings)),
            kernels=len(wanted) - len(left_off),
        )
        add_verdict(self._destination.result.report, checked, self._root)

    def _notices(self, wanted: list[str], listed: list[KernelResult]) -> Iterator[str]:
        yield from self._notice_of_unlisted(wanted)
        yield from self._notice_of_other_runs()
        if skipped := sum(not result.changes and not result.staged for result in listed):
            total = plural(len(listed), "kernel")
            yield f"skipped {skipped:,} of {total} as already grouped and complete"
        yield from notice_of_errors(result.findings for result in listed)

    def _notice_of_unlisted(self, wanted: list[str]) -> Iterator[str]:
        """The raw list may have been shortened on purpose, or truncated at the end of a line."""
        if self._folder.named_file:
            return
        stems = set(map(names.stem, wanted))
        raw_files = filter(names.is_raw, self._folder.kernel_files)
        unlisted = [name for name in raw_files if names.stem(name) not in stems]
        if unlisted and self._folder.retraced:
            yield (
                "not part of the later tracing run, so not listed: "
                f"{plural(len(unlisted), 'kernel')}, starting with {unlisted[0]}"
            )
        elif unlisted:
            yield (
                "not in the raw list, so not grouped: "
                f"{plural(len(unlisted), 'raw kernel')}, starting with {unlisted[0]}. "
                "To group every raw file, move the raw list away"
            )

    def _notice_of_other_runs(self) -> Iterator[str]:
        written = Folder(self._destination.path)
        if len(written.stats_files) < 2:
            return
        for listing in written.grouped_lists:
            if listing.name == names.MAIN_LIST and (runs := describe_other_runs(listing, written)):
                yield f"{written.path}: {runs}"


def why_left_off(
    name: str, result: KernelResult | None, of_graphs: dict[str, Problem]
) -> list[FileFinding]:
    """Return the errors that keep a kernel off the list, if any."""
    if result is None:
        message = "the tracer listed this kernel, but its file does not exist"
        return [FileFinding.error(MissingKernel, names.stem(name) + ".trace", message)]
    if result.name is not None and not errors(result.findings, Policy.BLOCKS_LISTING):
        return []
    findings = errors(result.findings)
    if findings and (problem := of_graphs.get(names.stem(name))):
        findings = [FileFinding.error(CudaGraph, findings[0].file, problem.message)]
    return [
        finding._replace(message=f"{finding.message}; it is left off the list")
        for finding in findings
    ]


def with_suggestion(finding: FileFinding) -> FileFinding:
    """Return a finding with `process --salvage` as its fix, if that would keep anything."""
    return suggest.after_process(finding) if is_salvageable(finding) else finding._replace(fix=None)
