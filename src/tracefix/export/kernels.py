"""Writing kernels into another folder: unchanged, in another container, or with fewer blocks."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tracefix.checker import suggest
from tracefix.checker.conclusion import FolderFindings
from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.files import FileResult, check_file, file_result
from tracefix.checker.origins import Origins
from tracefix.checker.verdicts import add_verdict, notice_of_errors
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings
from tracefix.display import plural
from tracefix.errors import TracefixError
from tracefix.export.round_trip import describe_difference
from tracefix.export.subset import first_clusters
from tracefix.parallel.cores import share_of_threads
from tracefix.parallel.progress import progress_meter
from tracefix.parallel.runner import Runner, batches, estimated_bytes
from tracefix.parallel.task import Answer, Task
from tracefix.results import Change
from tracefix.rules.compat.unsupported_format import UnsupportedFormat
from tracefix.rules.lists.missing_kernel import MissingKernel
from tracefix.rules.lists.unsafe_name import UnsafeName
from tracefix.rules.policy import Policy
from tracefix.sampling.work import thread_instructions
from tracefix.storage.output import Destination, conversion_change, journal_reasons
from tracefix.storage.staging import (
    InputFile,
    Staged,
    Stager,
    copy_to_temp_file,
    syncing_meanwhile,
    write_temp_file,
)
from tracefix.trace import names
from tracefix.trace.containers import ContainerName, open_stream, write_container
from tracefix.trace.containers.stream import CorruptContainerError, EncodeError, OnChunk
from tracefix.trace.files import open_regular
from tracefix.trace.folder import Folder
from tracefix.trace.hashed_read import HashedRead
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, open_kernel_file, read_trace_file
from tracefix.trace.trace_file import TraceFile

_SCALED = "results are those of part of the kernel: weights.csv scales only its instructions"
# Compressing text takes about this many times as long as checking it.
_CONVERSION_COST = 16


@dataclass(frozen=True)
class ExportContext:
    """What holds for every kernel that is written."""

    rule_config: RuleConfig
    staging: str
    # None keeps each kernel's container, or all of its thread blocks. At most one is given.
    container: ContainerName | None = None
    blocks: int | None = None
    threads: int = 1


class Exported(NamedTuple):
    """What became of one kernel."""

    # Its name in the output. None if it could not be written.
    name: str | None
    findings: list[FileFinding]
    changes: Sequence[Change] = ()
    staged: Staged | None = None
    # Why it was copied unchanged, if it should have been rewritten.
    refusal: str | None = None
    # The number of thread blocks that it was shortened to, if it was.
    blocks: int | None = None
    # Those of the kernel as it was written. None if it has no readable header.
    thread_instructions: int | None = None


class Rewritten(NamedTuple):
    """A kernel's new file, which is not yet staged."""

    name: str
    temp_path: str
    changes: list[Change]
    blocks: int | None = None
    # Only for a conversion: the digest of the text as it was read back, and whether that is the
    # digest of the text that was written.
    text_digest: str | None = None
    is_exact: bool = False
    # The digests of the new file and of its source, if converting gave them.
    digest: str | None = None
    source_digest: str | None = None
    # The result of checking the new file, if that was done while it was read back.
    checked: FileResult | None = None


def require_complete_lists(folder: Folder) -> None:
    """Raise unless each list of the folder can be read to its end, and names a kernel."""
    for listing in folder.lists:
        if listing.fragment or not listing.kernels:
            state = "is truncated" if listing.fragment else "is missing or names no kernel"
            raise TracefixError(
                f"{folder.path / listing.name} {listing.fault or state}: run tracefix check first"
            )


def listed_launches(folder: Folder) -> list[str]:
    """Return the kernel file of each launch, in order. One file may be launched several times."""
    if folder.named_file and folder.is_single_kernel:
        return [folder.named_file]
    require_complete_lists(folder)
    return [entry.name for listing in folder.lists for entry in listing.kernels]


def export_kernels(
    folder: Folder,
    listed: Iterable[str],
    context: ExportContext,
    runner: Runner,
    destination: Destination,
) -> dict[str, Exported]:
    """Write the kernels, and return their results by the name that the list gives."""
    origins = Origins(folder)
    files = {name: origins.kernel_file(folder.grouped_file(name) or name) for name in listed}
    results: dict[str, Exported] = {}
    for file in files.values():
        if error := unwritable(folder, file.name, destination):
            results[file.name] = Exported(None, [error])

    writable = [file for file in dict.fromkeys(files.values()) if file.name not in results]
    for task, batch in runner.run(kernel_tasks(export_batch, writable, context, runner)):
        destination.commit(result.staged for result in batch if result.staged)
        results |= {file.name: result for file, result in zip(task.tag, batch, strict=True)}
    for file in writable:
        if name := results[file.name].name:
            destination.record_write(name)
        destination.record_changes(results[file.name].changes)
    return {name: results[file.name] for name, file in files.items()}


def unwritable(folder: Folder, name: str, destination: Destination) -> FileFinding | None:
    """Return the error of a listed kernel that is missing, or whose name must not be written."""
    if not folder.has(name):
        message = "the list names this file, but it does not exist"
        return suggest.after_export(FileFinding.error(MissingKernel, name, message))
    if not destination.allows(name):
        message = "the name leads outside the output folder, so the kernel is not written"
        return FileFinding.error(UnsafeName, name, message)
    return None


def kernel_tasks(
    write_batch: Callable[[list[KernelFile], ExportContext], Answer],
    files: list[KernelFile],
    context: ExportContext,
    runner: Runner,
) -> list[Task[Answer]]:
    """Return the tasks that call `write_batch` on the files. Each one's tag is its batch."""
    cost = _CONVERSION_COST if context.container else 1
    estimates = [estimated_bytes(file.name, file.size) * cost for file in files]
    total_bytes = sum(estimates)
    return [
        Task(
            write_batch,
            # A kernel that is much of the work gets the cores that the others will leave idle.
            (
                batch,
                replace(context, threads=share_of_threads(runner.cores, work_bytes, total_bytes)),
            ),
            sum(file.size for file in batch),
            work_bytes,
            batch,
            context.rule_config.has_plugins,
        )
        for batch, work_bytes in batches(files, estimates, runner.jobs)
    ]


def export_batch(files: list[KernelFile], context: ExportContext) -> list[Exported]:
    """Write and check some kernels, as one task."""
    with Stager(context.staging, len(files)) as stager:
        return [_export(file, context, stager) for file in files]


def _export(file: KernelFile, context: ExportContext, stager: Stager) -> Exported:
    try:
        status = os.stat(file.path)
        open_regular(file.path).close()
    except OSError as error:
        return Exported(None, [engine_for(context.rule_config).unreadable_kernel(file, error)])

    rewritten = refusal = None
    with open_kernel_file(file) as kernel, progress_meter(file.size) as on_chunk:
        try:
            rewritten = rewrite(kernel, context, on_chunk, check=True)
        except (CorruptContainerError, EncodeError) as error:
            if context.container or context.blocks:
                refusal = f"it was copied unchanged, because {error}"
    new = rewritten or Rewritten(file.name, copy_to_temp_file(context.staging, file.path), [])

    written = KernelFile(new.name, new.temp_path, 0, file.row)
    if not context.blocks:
        written = written._replace(origin=file.origin)
    findings, instructions = new.checked or check_file(
        written, context.rule_config, thread_instructions
    )
    staged = stager.stage(new.name, new.temp_path, journal_reasons(new.changes), status, new.digest)
    source = InputFile.read(file.path, status, new.source_digest if rewritten else staged.digest)
    staged = staged.as_kernel_from(source)
    return Exported(new.name, findings, new.changes, staged, refusal, new.blocks, instructions)


def rewrite(
    kernel: TraceFile, context: ExportContext, on_chunk: OnChunk | None, check: bool = False
) -> Rewritten | None:
    """Write a kernel as the context asks. Return None if a copy of the file will do.

    With `check`, a converted kernel is checked while it is read back.
    """
    if not isinstance(kernel, Kernel):
        raise EncodeError("it is not a grouped kernel with a readable header")
    if context.container:
        return _convert(kernel, context.container, context, on_chunk, check)
    if context.blocks and context.blocks < kernel.header.blocks:
        return _shorten(kernel, context.blocks, context)
    return None


def _shorten(kernel: Kernel, wanted: int, context: ExportContext) -> Rewritten | None:
    blocks, chunks = first_clusters(kernel, wanted)
    if blocks >= kernel.header.blocks:
        return None
    template = f"shortened {{count}} kernel{{s}} to the first {plural(blocks, 'block')}"
    if blocks != wanted:
        template += ", to keep complete clusters"
    share = blocks / kernel.header.blocks
    change = Change("select", kernel.name, template, share=share, accuracy=_SCALED)
    return Rewritten(kernel.name, _write(chunks, kernel.text.container, context), [change], blocks)


def _convert(
    kernel: Kernel,
    container: ContainerName,
    context: ExportContext,
    on_chunk: OnChunk | None,
    check: bool,
) -> Rewritten | None:
    name = names.grouped_name(kernel.name, container)
    if (name, container) == (kernel.name, kernel.text.container):
        return None
    # Threads cut xz into other chunks, and so would change where the streams of a new xz file end.
    threads = 1 if container == kernel.text.container else context.threads
    with HashedRead(kernel.text, threads) as source:
        path = _write(kernel.text.with_progress(source.chunks, on_chunk), container, context)

    changes = [conversion_change(name, container)]
    with open_stream(path, container) as text, HashedRead(text, context.threads) as back:
        with syncing_meanwhile(path, context.threads):
            checked = None
            if check:
                written = read_trace_file(name, text, kernel.row, kernel.origin, back.chunks)
                checked = _check(written, context.rule_config)
            text_digest = back.finish()
        is_exact = text_digest == source.text_digest
        if not is_exact:
            changes.append(Change("convert", name, describe_difference(kernel.text, text)))
    digests = back.file_digest, source.file_digest
    return Rewritten(name, path, changes, None, text_digest, is_exact, *digests, checked)


def _write(chunks: Iterable[bytes], container: ContainerName, context: ExportContext) -> str:
    return write_temp_file(
        context.staging, lambda file: write_container(file, container, chunks, context.threads)
    )


def _check(file: TraceFile, rule_config: RuleConfig) -> FileResult:
    return file_result(file, engine_for(rule_config).check(file), thread_instructions)


def report_export(
    folder: Folder,
    results: dict[str, Exported],
    destination: Destination,
    settings: Settings,
    root: str,
) -> None:
    """Report what kept kernels from being written as asked. Other errors get only a notice."""
    findings = [
        finding for result in results.values() if result.name is None for finding in result.findings
    ]
    findings += [
        suggest.after_export(FileFinding.error(UnsupportedFormat, name, result.refusal))
        for name, result in results.items()
        if result.refusal
    ]
    # The output has no raw files, so a later check could not tell that a kernel is stale.
    for result in results.values():
        findings += errors(result.findings, Policy.OTHER_TRACING_RUN)
    written = [result.findings for result in results.values() if result.name]
    destination.add_notices(notice_of_errors(written))
    # Findings are about the source's files. Without any, the verdict is the output's.
    reported = folder if findings else Folder(destination.path)
    add_verdict(
        destination.result.report, FolderFindings(reported, settings, findings, len(written)), root
    )
