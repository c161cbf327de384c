"""Reading many kernels once: small ones in batches, large ones in parts, with the same results."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from tracefix.checker.engine import Engine, engine_for
from tracefix.checker.tally import Tally
from tracefix.config.rule_config import Profile
from tracefix.errors import TracefixError
from tracefix.findings import Finding
from tracefix.parallel.runner import Task, Workers, batches, effort_of, metered
from tracefix.trace import limits, names
from tracefix.trace.containers import open_text
from tracefix.trace.containers.stream import DamageError, skip
from tracefix.trace.kernel import Kernel, Source
from tracefix.trace.reader import Job, opened, source_of
from tracefix.trace.summaries import Body

SMALLEST_PART = 16 * limits.MIB
LARGEST_PART = 128 * limits.MIB

# What a command wants to know of each kernel besides its findings. It must pickle.
Describe = Callable[[Kernel], Any]


class Examined(NamedTuple):
    findings: list[Finding]
    description: Any = None


def unreadable(engine: Engine, job: Job, error: OSError) -> Finding:
    if not os.path.isdir(os.path.dirname(job.path)):
        raise TracefixError(
            f"{os.uname().nodename} cannot see {os.path.dirname(job.path)}"
        ) from error
    return engine.unreadable(job.name, f"the file cannot be read: {error.strerror}", is_kernel=True)


def named(findings: list[Finding], source: Source) -> list[Finding]:
    for finding in findings:
        finding.kernel = source.header.name or None
    return findings


def _examined(source: Source, findings: list[Finding], describe: Describe | None) -> Examined:
    described = (
        describe(source) if describe and isinstance(source, Kernel) and source.body else None
    )
    return Examined(named(findings, source), described)


def examine(jobs: list[Job], profile: Profile, describe: Describe | None) -> list[Examined]:
    engine, results = engine_for(profile), []
    for job in jobs:
        try:
            with open_text(job.path) as text, metered(job.size) as on_chunk:
                source = source_of(job.name, text, job.row, job.origin)
                results.append(_examined(source, engine.check(source, on_chunk), describe))
        except OSError as error:
            results.append(Examined([unreadable(engine, job, error)]))
    return results


# A part's totals and its warps' problems. None where only one pass over the file will do.
_Part = tuple[Body, Tally] | None


def examine_part(job: Job, profile: Profile, start: int, stop: int | None) -> _Part:
    try:
        with open_text(job.path) as text:
            kernel = Kernel(job.name, text, job.row)
            chunks, header = kernel.guarded(text.part(start, stop)), kernel.header.text
            line, offset = (header.count(b"\n") + 1, len(header)) if start == 0 else (0, 0)
            warps = kernel.scan(skip(chunks, offset) if offset else chunks, line, offset, False)
            tally = engine_for(profile).tally_warps(kernel, warps)
    except OSError:
        return None
    return None if kernel.damage or text.flaw or not kernel.body else (kernel.body, tally)


def _cuts(job: Job, part_size: int) -> list[int]:
    try:
        with opened(job) as source:
            if not isinstance(source, Kernel) or source.header.layout is None:
                return []
            cuts = source.text.cuts(part_size)
            return [cut for cut in cuts if cut > len(source.header.text)]
    except (OSError, DamageError):
        return []


def _join(
    job: Job, parts: list[_Part], engine: Engine, describe: Describe | None
) -> Examined | None:
    if not all(parts):
        return None
    (body, tally), *others = filter(None, parts)
    for later, problems in others:
        if body.could_share_blocks(later):
            return None
        tally.extend(problems, body.end_line, body.end_offset)
        body.append(later)
    try:
        with open_text(job.path) as text:
            if len(body.shapes) >= limits.SHAPES or text.size() not in (None, body.end_offset):
                return None
            kernel = Kernel(job.name, text, job.row)
            kernel.body, kernel.origin = body, job.origin
            return _examined(kernel, engine.judge(kernel, tally), describe)
    except OSError:
        return None


def _whole_tasks(
    jobs: Sequence[tuple[Job, Profile]], indexes: list[int], workers: int, describe: Describe | None
) -> Iterator[Task[Any]]:
    for _, same_profile in groupby(indexes, key=lambda index: id(jobs[index][1])):
        group = list(same_profile)
        efforts = [effort_of(jobs[index][0].name, jobs[index][0].size) for index in group]
        for batch, effort in batches(group, efforts, workers):
            batch_jobs = [jobs[index][0] for index in batch]
            arguments = (batch_jobs, jobs[batch[0]][1], describe)
            yield Task(examine, arguments, sum(job.size for job in batch_jobs), effort, batch)


def _part_tasks(jobs: Sequence[tuple[Job, Profile]], workers: int) -> Iterator[Task[Any]]:
    efforts = [effort_of(job.name, job.size) for job, _ in jobs]
    part_size = min(max(sum(efforts) // (workers * 8), SMALLEST_PART), LARGEST_PART)
    for index, (job, profile) in enumerate(jobs):
        # A compressed file may hold far more than its effort says, and its index tells cheaply.
        most = job.size if names.container_of(job.name) == "text" else efforts[index] * 16
        if (
            most >= 2 * part_size
            and engine_for(profile).can_split
            and (cuts := _cuts(job, part_size))
        ):
            for edges in zip([0, *cuts], [*cuts, None], strict=True):
                yield Task(
                    examine_part,
                    (job, profile, *edges),
                    job.size // (len(cuts) + 1),
                    part_size,
                    index,
                )


def survey(
    jobs: Sequence[tuple[Job, Profile]], workers: Workers, describe: Describe | None = None
) -> Iterator[tuple[int, Examined]]:
    """Each job's position and result, in any order."""
    tasks = list(_part_tasks(jobs, workers.jobs)) if workers.jobs > 1 else []
    part_counts = Counter(task.tag for task in tasks)
    unsplit = [index for index in range(len(jobs)) if index not in part_counts]
    tasks += _whole_tasks(jobs, unsplit, workers.jobs, describe)
    parts: dict[int, dict[int, _Part]] = defaultdict(dict)
    again = []
    # The longest first, so that the last to end is short.
    for task, answer in workers.run(sorted(tasks, key=lambda task: -task.effort)):
        if task.function is examine:
            yield from zip(task.tag, answer, strict=True)
            continue
        job, profile, start, _ = task.arguments
        parts[task.tag][start] = answer
        if len(parts[task.tag]) == part_counts[task.tag]:
            in_order = [part for _, part in sorted(parts.pop(task.tag).items())]
            if joined := _join(job, in_order, engine_for(profile), describe):
                yield task.tag, joined
            else:
                again.append(task.tag)
    for task, answer in workers.run(list(_whole_tasks(jobs, again, workers.jobs, describe))):
        yield from zip(task.tag, answer, strict=True)
