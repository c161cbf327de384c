"""Checking many kernel files: small ones in batches, and large ones in parts on several cores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from tracefix.checker.engine import Engine, engine_for
from tracefix.checker.file_finding import FileFinding, with_kernel_name
from tracefix.checker.parts import SplitFile, split_large_files
from tracefix.config.rule_config import RuleConfig
from tracefix.parallel.progress import progress_meter
from tracefix.parallel.runner import Runner, batches, estimated_bytes
from tracefix.parallel.task import Task
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, open_kernel_file
from tracefix.trace.trace_file import TraceFile

# Gives what a command wants to know of a kernel besides its findings. It must pickle.
Describe = Callable[[Kernel], Any]


class FileCheck(NamedTuple):
    """A file, and the rules to apply to it."""

    file: KernelFile
    rule_config: RuleConfig


class FileResult(NamedTuple):
    """What checking one file gives."""

    findings: list[FileFinding]
    # What `Describe` returned, if the file is a grouped kernel with a usable header.
    description: Any = None


def check_files(
    checks: Sequence[FileCheck], runner: Runner, describe: Describe | None = None
) -> list[FileResult]:
    """Return a result for each file, in order. The results are the same for any number of jobs."""
    results: dict[int, FileResult] = {}
    split = split_large_files(checks, runner.jobs)
    unsplit = [index for index in range(len(checks)) if index not in split]
    tasks: list[Task[Any]] = [task for file in split.values() for task in file.tasks]
    tasks += _batch_tasks(checks, unsplit, runner.jobs, describe)

    # The longest tasks start first, so that the last one to end is short.
    for task, answer in runner.run(sorted(tasks, key=lambda task: -task.work_bytes)):
        if task.function is check_batch:
            _store(results, task.tag, answer)
        elif (file := split[task.tag.file_index]).add(task.tag.position, answer):
            if merged := _merged_result(checks[task.tag.file_index], file, describe):
                results[task.tag.file_index] = merged
            del split[task.tag.file_index]

    # Where the parts could not be merged, one pass over the file decides.
    unmerged = [index for index in range(len(checks)) if index not in results]
    for task, answer in runner.run(list(_batch_tasks(checks, unmerged, runner.jobs, describe))):
        _store(results, task.tag, answer)
    return [results[index] for index in range(len(checks))]


def check_file(
    file: KernelFile, rule_config: RuleConfig, describe: Describe | None = None
) -> FileResult:
    """Check one file in this process."""
    return check_file_with_each(file, [engine_for(rule_config)], describe)[0]


def check_file_with_each(
    file: KernelFile, engines: Sequence[Engine], describe: Describe | None = None
) -> list[FileResult]:
    """Check one file with several engines. The later ones use the scan of the first."""
    try:
        with open_kernel_file(file) as opened, progress_meter(file.size) as on_chunk:
            return [
                file_result(opened, engine.check(opened, on_chunk), describe) for engine in engines
            ]
    except OSError as error:
        return [FileResult([engine.unreadable_kernel(file, error)]) for engine in engines]


def check_batch(
    files: list[KernelFile], rule_config: RuleConfig, describe: Describe | None
) -> list[FileResult]:
    """Check several files, as one task."""
    engines = [engine_for(rule_config)]
    return [check_file_with_each(file, engines, describe)[0] for file in files]


def file_result(
    file: TraceFile, findings: list[FileFinding], describe: Describe | None
) -> FileResult:
    """Return the result of a file that has been checked."""
    description = describe(file) if describe and isinstance(file, Kernel) else None
    return FileResult(with_kernel_name(findings, file), description)


def _store(results: dict[int, FileResult], indexes: list[int], batch: list[FileResult]) -> None:
    for index, result in zip(indexes, batch, strict=True):
        # A kernel's name may have thousands of characters, and each batch brings its own copy.
        for position, finding in enumerate(result.findings):
            if (name := finding.kernel_name) and (shared := sys.intern(name)) is not name:
                result.findings[position] = finding._replace(kernel_name=shared)
        results[index] = result


def _batch_tasks(
    checks: Sequence[FileCheck], indexes: list[int], jobs: int, describe: Describe | None
) -> Iterator[Task[list[FileResult]]]:
    """Yield the tasks for these files. Each has the indexes of its files as its tag."""
    for _, same_rules in groupby(indexes, key=lambda index: id(checks[index].rule_config)):
        group = list(same_rules)
        sizes = [
            estimated_bytes(checks[index].file.name, checks[index].file.size) for index in group
        ]
        for batch, work_bytes in batches(group, sizes, jobs):
            files = [checks[index].file for index in batch]
            rule_config = checks[batch[0]].rule_config
            size = sum(file.size for file in files)
            arguments = (files, rule_config, describe)
            yield Task(check_batch, arguments, size, work_bytes, batch, rule_config.has_plugins)


def _merged_result(
    check: FileCheck, split: SplitFile, describe: Describe | None
) -> FileResult | None:
    """Return a file's result from its parts, or None if it has to be read in one pass."""
    merged = split.merged()
    if merged is None:
        return None
    try:
        with open_kernel_file(check.file) as kernel:
            # The file may have changed since its parts were read.
            if not isinstance(kernel, Kernel) or kernel.text.size() not in (
                None,
                merged.body.end_offset,
            ):
                return None
            kernel.body = merged.body
            return file_result(
                kernel, engine_for(check.rule_config).finalize(kernel, merged.counts), describe
            )
    except OSError:
        return None
