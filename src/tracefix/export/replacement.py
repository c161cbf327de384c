"""Making the file that replaces one kernel in place, and proving that it holds the same text.

This runs in a worker, and writes only temporary files.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding
from tracefix.export.kernels import ExportContext, rewrite
from tracefix.parallel.progress import progress_meter
from tracefix.results import Change
from tracefix.rules.compat.unsupported_format import UnsupportedFormat
from tracefix.storage.output import journal_reasons
from tracefix.storage.staging import InputFile, Staged, Stager, sync
from tracefix.trace import names
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, EncodeError
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.files import open_regular
from tracefix.trace.reader import KernelFile, open_kernel_file


class Replacement(NamedTuple):
    """What is to become of one kernel's file."""

    # The file that the lists should name, which is the original if that is not replaced.
    name: str
    # None if no file is needed, or if an interrupted run has already put it in place.
    staged: Staged | None = None
    changes: Sequence[Change] = ()
    # The original as it was read, if the new file has all of its text. Only then may it go.
    redundant: InputFile | None = None
    # Why the kernel was not converted.
    error: FileFinding | None = None


def replace_batch(files: list[KernelFile], context: ExportContext) -> list[Replacement]:
    """Make the replacements of some kernels, as one task."""
    with Stager(context.staging, len(files)) as stager:
        return [_replacement(file, context, stager) for file in files]


def refused(name: str, reason: str) -> Replacement:
    """Return the result for a kernel that cannot be converted."""
    error = FileFinding.error(UnsupportedFormat, name, f"it was not converted, because {reason}")
    return Replacement(name, error=error)


def _replacement(file: KernelFile, context: ExportContext, stager: Stager) -> Replacement:
    assert context.container is not None
    try:
        status = os.stat(file.path)
        open_regular(file.path).close()
    except OSError as error:
        finding = engine_for(context.rule_config).unreadable_kernel(file, error)
        return Replacement(file.name, error=finding)

    name = names.grouped_name(file.name, context.container)
    path = file.path.removesuffix(file.name) + name
    is_taken = name != file.name and os.path.lexists(path)
    try:
        with open_kernel_file(file) as kernel, progress_meter(file.size) as on_chunk:
            if name == file.name and kernel.text.container == context.container:
                return Replacement(name)
            existing = _digest_of_existing(path, context.container) if is_taken else None
            if existing and existing == digest_of_chunks(kernel.text.chunks()):
                return Replacement(name, redundant=_if_all_text(file, status, kernel.text))
            new = rewrite(kernel, context, on_chunk)
            assert new is not None
            is_redundant = new.is_exact and not kernel.text.trailing_bytes
    except (CorruptContainerError, EncodeError) as error:
        return refused(file.name, str(error))

    if is_taken or (name == file.name and not is_redundant):
        os.unlink(new.temp_path)
        if not is_taken:
            return refused(file.name, "the new file would take its name, but not hold all of it")
        if existing != new.text_digest:
            return refused(file.name, f"{name} already exists, and is not a copy of it")
        return Replacement(name)
    source = InputFile.read(file.path, status, new.source_digest)
    staged = stager.stage(new.name, new.temp_path, journal_reasons(new.changes), status, new.digest)
    redundant = source if is_redundant else None
    return Replacement(name, staged.as_kernel_from(source), new.changes, redundant)


def _if_all_text(file: KernelFile, status: os.stat_result, text: ByteStream) -> InputFile | None:
    """Describe a file that has been read to its end, unless it holds more than its text."""
    return None if text.trailing_bytes else InputFile.read(file.path, status)


def _digest_of_existing(path: str, container: str) -> str | None:
    """Return the digest of the text in a file that has the new name, and sync that file.

    Return None unless it is a regular and intact file in that container.
    """
    if os.path.islink(path):
        return None
    try:
        with open_stream(path) as text:
            digest = digest_of_chunks(text.chunks())
    except (OSError, CorruptContainerError):
        return None
    if text.container != container or text.trailing_bytes or text.container_warning:
        return None
    sync(path)
    sync(os.path.dirname(path))
    return digest
