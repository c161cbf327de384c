"""What `repair` and `process` share: planning memory and disk, and committing mended kernels."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tracefix.commands.destination import Destination
from tracefix.commands.mend import Assignment, Mended, Order, mend_all
from tracefix.commands.options import PathLike, parse_size
from tracefix.commands.survey import Job, examine, job_for
from tracefix.commands.verdicts import errors_in
from tracefix.commands.workers import Task, Workers, batches, effort_of
from tracefix.errors import TracefixError
from tracefix.results import Change
from tracefix.trace import names
from tracefix.trace.containers import open_text
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import KernelList, parse_list
from tracefix.trace.limits import MIB

DEFAULT_MEMORY = "512M"
# What the interpreter, a worker process and a compressor take besides the sorter.
_COMMAND, _WORKER, _COMPRESSOR = 48 * MIB, 24 * MIB, 16 * MIB
_SMALLEST_SHARE = 96 * MIB
_COMPRESSOR_THREAD = 32 * MIB
# Grouped text is at least this much of the raw, whose lines are longer by their ids.
_LEAST_SHARE = 0.55


@dataclass(frozen=True)
class Budget:
    """`--memory` and `--tmp`."""

    memory: int
    tmp: str | None

    @classmethod
    def of(cls, memory: int | str, tmp: PathLike | None) -> "Budget":
        if tmp is not None and not (os.path.isdir(tmp) and os.access(tmp, os.W_OK | os.X_OK)):
            raise TracefixError(f"--tmp {tmp}: not a folder that can be written")
        return cls(parse_size(memory), None if tmp is None else os.path.abspath(tmp))

    @property
    def most_jobs(self) -> int:
        return max((self.memory - _COMMAND) // _SMALLEST_SHARE, 1)

    def applied_to(self, order: Order, workers: Workers, kernels: int) -> Order:
        jobs = 1 if workers.is_remote else min(workers.jobs, kernels or 1)
        share = (self.memory - _COMMAND) // jobs - _COMPRESSOR - (_WORKER if jobs > 1 else 0)
        threads = (
            max(min(workers.cores, share // (4 * _COMPRESSOR_THREAD)), 1) if kernels == 1 else 1
        )
        share -= _COMPRESSOR_THREAD * threads if threads > 1 else 0
        memory = max(share, min(self.memory // 4, _COMPRESSOR))
        return replace(order, memory=memory, tmp=self.tmp, compressor_threads=threads)


def assign(folder: Folder, name: str, copy: bool) -> Assignment | None:
    """None if the folder has nothing of that kernel."""
    grouped, raw = folder.grouped_file(name), folder.raw_file(name)
    if grouped is None and raw is None:
        return None
    return Assignment(
        name,
        job_for(folder, grouped) if grouped else None,
        job_for(folder, raw) if raw else None,
        copy,
    )


def mend_kernels(
    assignments: list[Assignment],
    order: Order,
    workers: Workers,
    destination: Destination,
    committed: Callable[[Assignment, Mended], None] | None = None,
) -> dict[str, Mended]:
    """Each batch is committed as it comes back, so that an interrupted run keeps its work."""
    results: dict[str, Mended] = {}
    for work in assignments:
        if not destination.allows(work.name):
            results[work.name] = _only_checked(work, order, destination)
    allowed = [work for work in assignments if work.name not in results]
    for task, answers in workers.run(list(_tasks(allowed, order, workers.jobs))):
        destination.commit(answer.staged for answer in answers if answer.staged)
        for work, answer in zip(task.arguments[0], answers, strict=True):
            results[work.name] = answer
            if committed:
                committed(work, answer)
    for work in assignments:
        answer = results[work.name]
        if answer.name and (
            answer.staged or (order.staging is None and (answer.changes or work.copy))
        ):
            destination.announce(answer.name)
        destination.record(answer.changes)
        destination.result.report.notices += answer.refusals
    return {work.name: results[work.name] for work in assignments}


def _main_job(work: Assignment) -> Job:
    job = work.grouped or work.raw
    assert job is not None
    return job


def _only_checked(work: Assignment, order: Order, destination: Destination) -> Mended:
    findings = examine([_main_job(work)], order.profile, None)[0].findings
    refusal = f"{work.name} lies outside {destination.path}, so it is not written"
    return Mended(
        work.name, findings, refusals=[refusal] if errors_in(findings) or work.copy else []
    )


def _tasks(assignments: list[Assignment], order: Order, jobs: int) -> Iterator[Task[list[Mended]]]:
    efforts = [effort_of(job.name, job.size) for job in map(_main_job, assignments)]
    for batch, effort in batches(assignments, efforts, jobs):
        yield Task(mend_all, (batch, order), sum(_main_job(work).size for work in batch), effort)


def refuse_without_room(
    assignments: list[Assignment], order: Order, frees_raw: bool = False
) -> None:
    """Only where the disk clearly cannot hold the grouped kernels, or the spill of the largest."""
    raws = [work.raw for work in assignments if work.raw and not work.grouped]
    if order.staging is None or not raws:
        return
    texts = [int(_text_size(job) * _LEAST_SHARE) for job in raws]
    plain = [
        size
        for job, size in zip(raws, texts, strict=True)
        if (order.container or names.container_of(job.name)) == "text"
    ]
    spill = max(texts) if max(texts) > order.memory else 0
    needs: dict[int, tuple[str, int]] = {}
    for place, size in (
        (order.staging, max(plain, default=0) if frees_raw else sum(plain)),
        (order.tmp or order.staging, spill),
    ):
        device = os.stat(place).st_dev
        needs[device] = place, needs.get(device, (place, 0))[1] + size
    for place, size in needs.values():
        if size > (free := shutil.disk_usage(place).free):
            raise TracefixError(
                f"not started: grouping needs at least {size / MIB:,.0f} MiB in "
                f"{place.removesuffix('/.tracefix/tmp')}, "
                f"which has {free / MIB:,.0f} MiB free. Use -o or --tmp for another disk, or "
                "process --to xz"
            )


def _text_size(job: Job) -> int:
    if job.size < MIB // 16 or not job.name.endswith(".xz"):
        return job.size
    try:
        with open_text(job.path) as text:
            return text.size() or job.size
    except OSError:
        return 0


def write_list(
    before: KernelList,
    after: KernelList,
    changes: list[Change],
    folder: Folder,
    destination: Destination,
) -> KernelList:
    """Write a list if it differs, or if the destination lacks it. Returns the list as it now is."""
    same = before.exists and not before.fragment and before == before.normalised()
    same = same and [entry.text for entry in before.entries] == [
        entry.text for entry in after.entries
    ]
    if (
        before.fault
        or (same and not destination.is_copy)
        or not (after.exists and (after.kernels or before.exists))
    ):
        return before
    if not same:
        destination.record(changes)
    why = [f"{change.rule}: {change.what}" for change in changes] or ["copied"]
    like = folder.path_of(before.name) if before.exists and not destination.is_copy else None
    data = after.to_bytes()
    destination.write(after.name, data, why, like)
    return parse_list(after.name, data)
