"""Reading many kernels once: small ones in batches, large ones in parts, with the same results."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from tracefix.checker.engine import Engine, engine_for
from tracefix.checker.tally import ProblemCounts
from tracefix.config.rule_config import RuleConfig
from tracefix.errors import TracefixError
from tracefix.findings import Finding
from tracefix.parallel.runner import Runner, Task, batches, estimated_bytes, progress_meter
from tracefix.trace import limits
from tracefix.trace.containers import container_of, open_stream
from tracefix.trace.containers.stream import CorruptContainerError, skip
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, open_kernel_file, read_trace_file
from tracefix.trace.scan import Scan
from tracefix.trace.summaries import Body
from tracefix.trace.trace_file import TraceFile

MIN_PART_BYTES = 16 * limits.MIB
MAX_PART_BYTES = 128 * limits.MIB

# What a command wants to know of each kernel besides its findings. It must pickle.
Describe = Callable[[Kernel], Any]


class FileResult(NamedTuple):
    findings: list[Finding]
    description: Any = None


def unreadable(engine: Engine, job: KernelFile, error: OSError) -> Finding:
    if not os.path.isdir(os.path.dirname(job.path)):
        raise TracefixError(
            f"{os.uname().nodename} cannot see {os.path.dirname(job.path)}"
        ) from error
    return engine.unreadable(job.name, f"the file cannot be read: {error.strerror}", is_kernel=True)


def named(findings: list[Finding], source: TraceFile) -> list[Finding]:
    for finding in findings:
        finding.kernel = source.header.name or None
    return findings


def _examined(source: TraceFile, findings: list[Finding], describe: Describe | None) -> FileResult:
    described = (
        describe(source) if describe and isinstance(source, Kernel) and source.body else None
    )
    return FileResult(named(findings, source), described)


def check_batch(
    jobs: list[KernelFile], rule_config: RuleConfig, describe: Describe | None
) -> list[FileResult]:
    engine, results = engine_for(rule_config), []
    for job in jobs:
        try:
            with open_stream(job.path) as text, progress_meter(job.size) as on_chunk:
                source = read_trace_file(job.name, text, job.row, job.origin)
                results.append(_examined(source, engine.check(source, on_chunk), describe))
        except OSError as error:
            results.append(FileResult([unreadable(engine, job, error)]))
    return results


# A part's totals and its warps' problems. None where only one pass over the file will do.
_Part = tuple[Body, ProblemCounts] | None


def check_part(job: KernelFile, rule_config: RuleConfig, start: int, stop: int | None) -> _Part:
    try:
        with open_stream(job.path) as text:
            kernel, part, engine = (
                Kernel(job.name, text, job.row),
                text.part(start, stop),
                engine_for(rule_config),
            )
            header = kernel.header
            if header.layout is None:
                return None
            line, offset = (header.body_line, len(header.text)) if start == 0 else (0, 0)
            scan = Scan(header, header.layout, line, offset, every_warp=False)
            tally = engine.tally_warps(kernel, scan.warps(skip(text.until_error(part), offset)))
            result = scan.finish(part.is_followed)
            tally.extend(engine.tally_warps(kernel, result.last_warps), 0, 0)
    except OSError:
        return None
    return None if text.error or text.container_warning else (result.body, tally)


def _cuts(job: KernelFile, part_size: int) -> list[int]:
    try:
        with open_kernel_file(job) as source:
            if not isinstance(source, Kernel) or source.header.layout is None:
                return []
            cuts = source.text.split_points(part_size)
            return [cut for cut in cuts if cut > len(source.header.text)]
    except (OSError, CorruptContainerError):
        return []


def _join(
    job: KernelFile, parts: list[_Part], engine: Engine, describe: Describe | None
) -> FileResult | None:
    if not all(parts):
        return None
    (body, tally), *others = filter(None, parts)
    for later, problems in others:
        if body.could_share_blocks(later):
            return None
        tally.extend(problems, body.end_line, body.end_offset)
        body.append(later)
    try:
        with open_stream(job.path) as text:
            if len(body.shapes) >= limits.SHAPES or text.size() not in (None, body.end_offset):
                return None
            kernel = Kernel(job.name, text, job.row)
            kernel.body, kernel.origin = body, job.origin
            return _examined(kernel, engine.judge(kernel, tally), describe)
    except OSError:
        return None


def _whole_tasks(
    jobs: Sequence[tuple[KernelFile, RuleConfig]],
    indexes: list[int],
    runner: int,
    describe: Describe | None,
) -> Iterator[Task[Any]]:
    for _, same_profile in groupby(indexes, key=lambda index: id(jobs[index][1])):
        group = list(same_profile)
        work_sizes = [estimated_bytes(jobs[index][0].name, jobs[index][0].size) for index in group]
        for batch, work_bytes in batches(group, work_sizes, runner):
            batch_jobs = [jobs[index][0] for index in batch]
            arguments = (batch_jobs, jobs[batch[0]][1], describe)
            yield Task(
                check_batch, arguments, sum(job.size for job in batch_jobs), work_bytes, batch
            )


def _part_tasks(jobs: Sequence[tuple[KernelFile, RuleConfig]], runner: int) -> Iterator[Task[Any]]:
    work_sizes = [estimated_bytes(job.name, job.size) for job, _ in jobs]
    part_size = min(max(sum(work_sizes) // (runner * 8), MIN_PART_BYTES), MAX_PART_BYTES)
    for index, (job, rule_config) in enumerate(jobs):
        # A compressed file may hold far more than its effort says, and its index tells cheaply.
        most = job.size if container_of(job.name).name == "text" else work_sizes[index] * 16
        if (
            most >= 2 * part_size
            and engine_for(rule_config).can_split
            and (cuts := _cuts(job, part_size))
        ):
            for edges in zip([0, *cuts], [*cuts, None], strict=True):
                yield Task(
                    check_part,
                    (job, rule_config, *edges),
                    job.size // (len(cuts) + 1),
                    part_size,
                    index,
                )


def check_files(
    jobs: Sequence[tuple[KernelFile, RuleConfig]], runner: Runner, describe: Describe | None = None
) -> Iterator[tuple[int, FileResult]]:
    """Each job's position and result, in any order."""
    tasks = list(_part_tasks(jobs, runner.jobs)) if runner.jobs > 1 else []
    part_counts = Counter(task.tag for task in tasks)
    unsplit = [index for index in range(len(jobs)) if index not in part_counts]
    tasks += _whole_tasks(jobs, unsplit, runner.jobs, describe)
    parts: dict[int, dict[int, _Part]] = defaultdict(dict)
    again = []
    # The longest first, so that the last to end is short.
    for task, answer in runner.run(sorted(tasks, key=lambda task: -task.work_bytes)):
        if task.function is check_batch:
            yield from zip(task.tag, answer, strict=True)
            continue
        job, rule_config, start, _ = task.arguments
        parts[task.tag][start] = answer
        if len(parts[task.tag]) == part_counts[task.tag]:
            in_order = [part for _, part in sorted(parts.pop(task.tag).items())]
            if joined := _join(job, in_order, engine_for(rule_config), describe):
                yield task.tag, joined
            else:
                again.append(task.tag)
    for task, answer in runner.run(list(_whole_tasks(jobs, again, runner.jobs, describe))):
        yield from zip(task.tag, answer, strict=True)
