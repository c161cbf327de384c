"""The task of `select` and `convert`: write a kernel, or its first blocks, into another folder."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import xxhash

from tracefix.checker.engine import engine_for
from tracefix.checker.files import check_batch, unreadable
from tracefix.checker.folders import add_verdict, errors_notice, stale_findings
from tracefix.checker.origins import Origins
from tracefix.config.rule_config import RuleConfig
from tracefix.config.settings import Settings
from tracefix.errors import TracefixError
from tracefix.export.subset import first_blocks
from tracefix.findings import Finding
from tracefix.parallel.runner import Runner, Task, batches, estimated_bytes, progress_meter
from tracefix.repair.kernel import KernelResult
from tracefix.results import Change
from tracefix.storage.output import Destination
from tracefix.storage.staging import InputFile, copy_to_temp_file, stage, write_temp_file
from tracefix.trace import names
from tracefix.trace.containers import ContainerName, open_stream, write_container
from tracefix.trace.containers.stream import (
    ByteStream,
    CorruptContainerError,
    EncodeError,
    OnChunk,
    complete_lines,
)
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.files import as_text, open_regular
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, open_kernel_file

_SCALED = "results are those of part of the kernel: scale them by weights.csv"


@dataclass(frozen=True)
class ExportContext:
    rule_config: RuleConfig
    staging: str
    container: ContainerName | None = None
    blocks: int | None = None
    threads: int = 1


def listed_kernels(folder: Folder) -> list[str]:
    """Once for each launch."""
    if folder.only and folder.is_single_kernel:
        return [folder.only]
    for listing in folder.lists:
        if listing.fragment or not listing.kernels:
            state = listing.fault or (
                "is cut short" if listing.fragment else "is missing or names no kernel"
            )
            raise TracefixError(f"{folder.path / listing.name} {state}: run tracefix check first")
    return [entry.name for listing in folder.lists for entry in listing.kernels]


def export_kernels(
    folder: Folder,
    listed: Iterable[str],
    export: ExportContext,
    runner: Runner,
    destination: Destination,
) -> dict[str, KernelResult]:
    """By listed name. A result has no name of its own if its kernel could not be written."""
    origins = Origins(folder)
    jobs = {name: origins.job(folder.grouped_file(name) or name) for name in listed}
    results: dict[str, KernelResult] = {}
    for job in jobs.values():
        if not folder.has(job.name):
            results[job.name] = KernelResult(
                None, [Finding("missing-kernel", "error", job.name, "listed, but not there")]
            )
        elif not destination.allows(job.name):
            message = "the name leads outside the output folder, so the kernel is not written"
            results[job.name] = KernelResult(
                None, [Finding("unsafe-name", "error", job.name, message)]
            )
    allowed = [job for job in dict.fromkeys(jobs.values()) if job.name not in results]
    # Where one kernel is most of the work, the compressor gets the cores.
    if any(2 * job.size > total for total in [sum(job.size for job in allowed)] for job in allowed):
        export = replace(export, threads=runner.cores)
    work_sizes = [
        estimated_bytes(job.name, job.size) * (16 if export.container else 1) for job in allowed
    ]
    tasks = [
        Task(export_all, (batch, export), sum(job.size for job in batch), work_bytes)
        for batch, work_bytes in batches(allowed, work_sizes, runner.jobs)
    ]
    for task, answers in runner.run(tasks):
        destination.commit(answer.staged for answer in answers if answer.staged)
        results |= {
            job.name: answer for job, answer in zip(task.arguments[0], answers, strict=True)
        }
    for job in allowed:
        if name := results[job.name].name:
            destination.record_write(name)
        destination.record_changes(results[job.name].changes)
    return {name: results[job.name] for name, job in jobs.items()}


def export_all(jobs: list[KernelFile], export: ExportContext) -> list[KernelResult]:
    return [_export(job, export) for job in jobs]


def _export(job: KernelFile, export: ExportContext) -> KernelResult:
    try:
        read_as = os.stat(job.path)
        open_regular(job.path).close()
    except OSError as error:
        return KernelResult(None, [unreadable(engine_for(export.rule_config), job, error)])
    refusals: list[str] = []
    rewritten = None
    with open_kernel_file(job) as source, progress_meter(job.size) as on_chunk:
        try:
            if not isinstance(source, Kernel) or source.header.layout is None:
                raise EncodeError("it is not a grouped kernel with a readable header")
            rewritten = _rewritten(source, export, on_chunk)
        except (CorruptContainerError, EncodeError) as error:
            refusals = (
                [f"copied as it is, since {error}"] if export.container or export.blocks else []
            )
    name, temp_file, changes = rewritten or (
        job.name,
        copy_to_temp_file(export.staging, job.path),
        [],
    )
    written = KernelFile(name, temp_file, 0, None)
    if not export.blocks:
        written = written._replace(row=job.row, origin=job.origin)
    findings = check_batch([written], export.rule_config, None)[0].findings
    staged = stage(name, temp_file, [change.what for change in changes] or ["copied"], job.path)
    staged = staged.kernel_from(InputFile.read(job.path, read_as, None if rewritten else staged))
    return KernelResult(name, findings, changes, staged, refusals)


def _rewritten(
    kernel: Kernel, export: ExportContext, on_chunk: OnChunk | None
) -> tuple[str, str, list[Change]] | None:
    """The new name, the draft and the changes; or None if a copy will do."""
    container = export.container or kernel.text.container
    name = names.grouped_name(kernel.name, container) if export.container else kernel.name
    changes = []
    if export.blocks and export.blocks < kernel.header.blocks:
        chunks = first_blocks(kernel, export.blocks)
        template = (
            f"cut {{count}} kernel{{s}} to the first {export.blocks:,} "
            f"block{'s' * (export.blocks > 1)}"
        )
        changes.append(
            Change(
                "select",
                name,
                template,
                share=export.blocks / kernel.header.blocks,
                accuracy=_SCALED,
            )
        )
    elif (name, container) != (kernel.name, kernel.text.container):
        chunks = _reported(kernel.text, on_chunk)
        changes.append(Change("convert", name, f"wrote {{count}} kernel{{s}} as {container}"))
    else:
        return None
    digest = xxhash.xxh3_128()

    def hashed() -> Iterator[bytes]:
        for chunk in chunks:
            digest.update(chunk)
            yield chunk

    temp_file = write_temp_file(
        export.staging, lambda file: write_container(file, container, hashed(), export.threads)
    )
    with open_stream(temp_file, container) as back:
        if export.container and digest_of_chunks(back.chunks()) != digest.hexdigest():
            changes.append(Change("convert", name, _what_is_lost(kernel.text, back)))
    return name, temp_file, changes


def _reported(text: ByteStream, on_chunk: OnChunk | None) -> Iterator[bytes]:
    offset = 0
    for chunk in text.chunks():
        offset += len(chunk)
        if on_chunk:
            on_chunk(text.stored_position(offset))
        yield chunk


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    return chain.from_iterable(piece.splitlines(keepends=True) for piece in complete_lines(chunks))


def _what_is_lost(source: ByteStream, back: ByteStream) -> str:
    """A `.tracez` has no text between instruction lines: that comes back in the usual layout."""
    pairs = zip_longest(_lines(source.chunks()), _lines(back.chunks()), fillvalue=b"")
    old, new = next(((old, new) for old, new in pairs if old != new), (b"", b""))
    if old.startswith(b"cluster") or new.startswith(b"cluster"):
        lost = (
            "cluster lines that are all zero come back only under a header of the 2.0 tracer, "
            "and then always"
        )
    elif not old.strip() or not new.strip():
        lost = "the empty lines between markers come back as upstream lays them out"
    else:
        lost = (
            f"'{as_text(old[:40]).rstrip()}' comes back as '{as_text(new[:40]).rstrip()}', with a "
            "newline"
        )
    return f"the text of {{count}} kernel{{s}} will not come back byte for byte: {lost}"


def report_export(
    folder: Folder,
    results: dict[str, KernelResult],
    destination: Destination,
    root: str,
    settings: Settings,
) -> None:
    """What kept kernels from being written as asked. Faults that they had anyway get one notice."""
    findings = [
        finding for each in results.values() if each.name is None for finding in each.findings
    ]
    findings += [
        Finding("unsupported-format", "error", name, refusal, fix="tracefix repair")
        for name, each in results.items()
        for refusal in each.refusals
    ]
    # The output has no raw files, so a later check could not tell.
    findings += stale_findings(finding for each in results.values() for finding in each.findings)
    report, written = (
        destination.result.report,
        [each.findings for each in results.values() if each.name],
    )
    report.notices += errors_notice(written)
    # Findings are about the source's files; without any, the verdict is the output's.
    add_verdict(
        report,
        folder if findings else Folder(destination.path),
        root,
        settings,
        findings,
        len(written),
        {},
    )
