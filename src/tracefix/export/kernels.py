"""Writing kernels into another folder: unchanged, in another container, or with fewer blocks."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import xxhash

from tracefix.checker import suggest
from tracefix.checker.conclusion import FolderFindings
from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.files import check_file
from tracefix.checker.origins import Origins
from tracefix.checker.verdicts import add_verdict, notice_of_errors
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings
from tracefix.display import plural
from tracefix.errors import TracefixError
from tracefix.export.round_trip import describe_difference
from tracefix.export.subset import first_clusters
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
from tracefix.storage.staging import InputFile, Staged, Stager, copy_to_temp_file, write_temp_file
from tracefix.trace import names
from tracefix.trace.containers import ContainerName, open_stream, write_container
from tracefix.trace.containers.stream import CorruptContainerError, EncodeError, OnChunk
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.files import open_regular
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, open_kernel_file
from tracefix.trace.trace_file import TraceFile

_SCALED = "results are those of part of the kernel: weights.csv scales only its instructions"
# Compressing text takes about this many times as long as checking it.
_CONVERSION_COST = 16


@dataclass(frozen=True)
class ExportContext:
    """What holds for every kernel that is written."""

    rule_config: RuleConfig
    staging: str
    # None keeps each kernel's container, or all of its thread blocks.
    container: ContainerName | None = None
    blocks: int | None = None
    compressor_threads: int = 1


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
    sizes = [file.size for file in files]
    # If one kernel is most of the work, its compressor gets the cores.
    if 2 * max(sizes, default=0) > sum(sizes):
        context = replace(context, compressor_threads=runner.cores)
    cost = _CONVERSION_COST if context.container else 1
    estimates = [estimated_bytes(file.name, file.size) * cost for file in files]
    return [
        Task(
            write_batch,
            (batch, context),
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
            rewritten = rewrite(kernel, context, on_chunk)
        except (CorruptContainerError, EncodeError) as error:
            if context.container or context.blocks:
                refusal = f"it was copied unchanged, because {error}"
    name, temp_path, changes, blocks, *_ = rewritten or Rewritten(
        file.name, copy_to_temp_file(context.staging, file.path), []
    )

    written = KernelFile(name, temp_path, 0, None)
    if not context.blocks:
        written = written._replace(row=file.row, origin=file.origin)
    findings, instructions = check_file(written, context.rule_config, thread_instructions)
    staged = stager.stage(name, temp_path, journal_reasons(changes), like=status)
    source = InputFile.read(file.path, status, None if rewritten else staged.digest)
    staged = staged.as_kernel_from(source)
    return Exported(name, findings, changes, staged, refusal, blocks, instructions)


def rewrite(
    kernel: TraceFile, context: ExportContext, on_chunk: OnChunk | None
) -> Rewritten | None:
    """Write a kernel as the context asks. Return None if a copy of the file will do."""
    if not isinstance(kernel, Kernel):
        raise EncodeError("it is not a grouped kernel with a readable header")
    container = context.container or kernel.text.container
    name = names.grouped_name(kernel.name, container) if context.container else kernel.name
    blocks = None
    if context.blocks and context.blocks < kernel.header.blocks:
        blocks, chunks = first_clusters(kernel, context.blocks)
        if blocks >= kernel.header.blocks:
            return None
        template = f"shortened {{count}} kernel{{s}} to the first {plural(blocks, 'block')}"
        if blocks != context.blocks:
            template += ", to keep complete clusters"
        share = blocks / kernel.header.blocks
        changes = [Change("select", name, template, share=share, accuracy=_SCALED)]
    elif (name, container) != (kernel.name, kernel.text.container):
        chunks = kernel.text.with_progress(kernel.text.chunks(), on_chunk)
        changes = [conversion_change(name, container)]
    else:
        return None

    digest = xxhash.xxh3_128()

    def hashed_chunks() -> Iterator[bytes]:
        for chunk in chunks:
            digest.update(chunk)
            yield chunk

    threads = context.compressor_threads
    path = write_temp_file(
        context.staging, lambda file: write_container(file, container, hashed_chunks(), threads)
    )
    if not context.container:
        return Rewritten(name, path, changes, blocks)
    with open_stream(path, container) as read_back:
        text_digest = digest_of_chunks(read_back.chunks())
        is_exact = text_digest == digest.hexdigest()
        if not is_exact:
            changes.append(Change("convert", name, describe_difference(kernel.text, read_back)))
    return Rewritten(name, path, changes, blocks, text_digest, is_exact)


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
