"""What `repair` and `process` share: handing out kernels, and committing what comes back."""

from collections.abc import Callable, Iterable, Iterator

from tracefix.checker.files import check_batch
from tracefix.checker.folders import errors_in
from tracefix.checker.origins import Origins
from tracefix.parallel.runner import Runner, Task, batches, estimated_bytes
from tracefix.repair.kernel import KernelInputs, KernelResult, mend_all
from tracefix.repair.workspace import RepairContext
from tracefix.storage.output import Destination
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.reader import kernel_file_in


def wanted_kernels(folder: Folder, lists: Iterable[KernelList]) -> list[str]:
    """The one that the user named, or else each listed one, once."""
    if folder.only and folder.is_single_kernel:
        return [folder.only]
    return list(dict.fromkeys(entry.name for listing in lists for entry in listing.kernels))


def assign(folder: Folder, origins: Origins, name: str, copy: bool) -> KernelInputs | None:
    """None if the folder has nothing of that kernel."""
    grouped, raw = folder.grouped_file(name), folder.raw_file(name)
    if grouped is None and raw is None:
        return None
    return KernelInputs(
        name,
        origins.job(grouped) if grouped else None,
        kernel_file_in(folder, raw) if raw else None,
        copy,
    )


def mend_kernels(
    assignments: list[KernelInputs],
    order: RepairContext,
    runner: Runner,
    destination: Destination,
    committed: Callable[[KernelInputs, KernelResult], None] | None = None,
) -> dict[str, KernelResult]:
    """Each batch is committed as it comes back, so that an interrupted run keeps its work."""
    results: dict[str, KernelResult] = {}
    for work in assignments:
        if not destination.allows(work.name):
            results[work.name] = _only_checked(work, order, destination)
    allowed = [work for work in assignments if work.name not in results]
    for task, answers in runner.run(list(_tasks(allowed, order, runner.jobs))):
        destination.commit(answer.staged for answer in answers if answer.staged)
        for work, answer in zip(task.arguments[0], answers, strict=True):
            results[work.name] = answer
            if committed:
                committed(work, answer)
    for work in assignments:
        answer = results[work.name]
        would_write = order.staging is None and (answer.changes or work.copy)
        if answer.name and (answer.staged or would_write):
            destination.record_write(answer.name)
        destination.record_changes(answer.changes)
        destination.result.report.notices += answer.refusals
    return {work.name: results[work.name] for work in assignments}


def _only_checked(
    work: KernelInputs, order: RepairContext, destination: Destination
) -> KernelResult:
    findings = check_batch([work.main], order.rule_config, None)[0].findings
    refusal = f"{work.name} lies outside {destination.path}, so it is not written"
    refusals = [refusal] if errors_in(findings) or work.copy else []
    return KernelResult(work.name if work.grouped else None, findings, refusals=refusals)


def _tasks(
    assignments: list[KernelInputs], order: RepairContext, jobs: int
) -> Iterator[Task[list[KernelResult]]]:
    work_sizes = [estimated_bytes(work.main.name, work.main.size) for work in assignments]
    for batch, work_bytes in batches(assignments, work_sizes, jobs):
        yield Task(mend_all, (batch, order), sum(work.main.size for work in batch), work_bytes)
