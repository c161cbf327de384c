"""Handing a folder's kernels to the workers, and committing what comes back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from tracefix.checker.file_finding import errors
from tracefix.checker.files import check_file
from tracefix.checker.origins import Origins
from tracefix.parallel.cores import share_of_threads
from tracefix.parallel.runner import Runner, batches, estimated_bytes
from tracefix.parallel.task import Task
from tracefix.repair.context import KernelInputs, KernelResult, RepairContext
from tracefix.repair.kernel import repair_batch
from tracefix.storage.output import Destination
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.reader import kernel_file_in

OnCommit = Callable[[KernelInputs, KernelResult], None]


def wanted_kernels(folder: Folder, lists: Iterable[KernelList]) -> list[str]:
    """Return the kernel that the user named, or else each listed kernel once."""
    if folder.named_file and folder.is_single_kernel:
        return [folder.named_file]
    return list(dict.fromkeys(entry.name for listing in lists for entry in listing.kernels))


def inputs_for(folder: Folder, origins: Origins, name: str, must_copy: bool) -> KernelInputs | None:
    """Return the files of a listed kernel, or None if the folder has none."""
    grouped, raw = folder.grouped_file(name), folder.raw_file(name)
    if grouped is None and raw is None:
        return None
    return KernelInputs(
        name,
        grouped=origins.kernel_file(grouped) if grouped else None,
        raw=kernel_file_in(folder, raw) if raw else None,
        must_copy=must_copy,
    )


class BatchRepair:
    """Repairs the kernels of one folder.

    Each batch is committed as it comes back, so that an interrupted run keeps its work.
    """

    def __init__(
        self,
        context: RepairContext,
        runner: Runner,
        destination: Destination,
        on_commit: OnCommit | None = None,
    ) -> None:
        self._context, self._runner, self._destination = context, runner, destination
        self._on_commit = on_commit
        self._results: dict[str, KernelResult] = {}

    def run(
        self,
        kernels: list[KernelInputs],
        max_sorters: int,
        known: Mapping[str, KernelResult] | None = None,
    ) -> dict[str, KernelResult]:
        """Return each kernel's result by its listed name, with at most that many sorts at once.

        `known` has results that are committed and recorded already, but for their notices.
        """
        for inputs in kernels:
            if known and inputs.name in known:
                self._accept(inputs, known[inputs.name])
            elif not self._destination.allows(inputs.name):
                self._results[inputs.name] = self._only_check(inputs)

        is_limited = self._runner.jobs > max_sorters and not self._runner.is_remote
        if is_limited:
            # Most kernels that have a grouped file need no sort, so those get every core.
            grouped = [inputs for inputs in self._unfinished(kernels) if inputs.grouped]
            self._run_tasks(grouped, replace(self._context, may_sort=False))
        self._run_tasks(
            self._unfinished(kernels), self._context, max_sorters if is_limited else None
        )

        for inputs in kernels:
            result = self._results[inputs.name]
            if not (known and inputs.name in known):
                self._record(inputs, result)
            if result.notices:
                self._destination.add_notices(result.notices)
        return {inputs.name: self._results[inputs.name] for inputs in kernels}

    def _unfinished(self, kernels: list[KernelInputs]) -> list[KernelInputs]:
        return [inputs for inputs in kernels if inputs.name not in self._results]

    def _run_tasks(
        self, kernels: list[KernelInputs], context: RepairContext, max_running: int | None = None
    ) -> None:
        files = (inputs.main for inputs in kernels)
        sizes = [estimated_bytes(file.name, file.size) for file in files]
        memory, total_bytes = context.memory, sum(sizes)
        may_sort = context.may_sort and any(inputs.raw for inputs in kernels)

        def with_threads(work_bytes: int) -> RepairContext:
            """Return the context of a task, which gets the cores that others will leave idle."""
            if may_sort:
                return context
            threads = share_of_threads(memory.threads_without_sort, work_bytes, total_bytes)
            return replace(context, memory=memory.with_threads(threads))

        tasks = [
            Task(
                repair_batch,
                (batch, with_threads(work_bytes)),
                sum(inputs.main.size for inputs in batch),
                work_bytes,
                batch,
                context.rule_config.has_plugins,
            )
            for batch, work_bytes in batches(kernels, sizes, max_running or self._runner.jobs)
        ]
        for task, results in self._runner.run(tasks, max_running):
            self._destination.commit(
                result.staged for result in results if result and result.staged
            )
            for inputs, result in zip(task.tag, results, strict=True):
                if result is not None:
                    self._accept(inputs, result)

    def _accept(self, inputs: KernelInputs, result: KernelResult) -> None:
        self._results[inputs.name] = result
        if self._on_commit:
            self._on_commit(inputs, result)

    def _only_check(self, inputs: KernelInputs) -> KernelResult:
        findings = check_file(inputs.main, self._context.rule_config).findings
        notices = []
        if errors(findings) or inputs.must_copy:
            notices.append(
                f"{inputs.name} is outside {self._destination.path}, so it is not written"
            )
        return KernelResult(inputs.name if inputs.grouped else None, findings, notices=notices)

    def _record(self, inputs: KernelInputs, result: KernelResult) -> None:
        would_write = not self._context.writes_files and (result.changes or inputs.must_copy)
        if result.name and (result.staged or would_write):
            self._destination.record_write(result.name)
        if result.changes:
            self._destination.record_changes(result.changes)
