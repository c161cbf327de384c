"""Opening a kernel file as grouped or raw, whichever it holds."""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from tracefix.trace import names
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import ByteStream
from tracefix.trace.directory import Directory
from tracefix.trace.kernel import Kernel
from tracefix.trace.provenance import Origin
from tracefix.trace.raw import RawKernel
from tracefix.trace.trace_file import TraceFile, read_start
from tracefix.trace.tracer_stats import TracerStatsRow


class KernelFile(NamedTuple):
    """A kernel file that is not open yet. It pickles, so that any worker can open it."""

    # Relative to its trace folder.
    name: str
    path: str
    # In bytes, as it is stored. It is 0 unless the file is known to be a regular one.
    size: int
    # Its row in the tracer's statistics file.
    row: TracerStatsRow | None
    # What is known about the raw file that it was grouped from.
    origin: Origin | None = None


def kernel_file_in(folder: Directory, name: str, origin: Origin | None = None) -> KernelFile:
    """Return a file of a folder, with its size and its statistics row."""
    path = folder.path_of(name)
    try:
        status = os.stat(path)
        size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    except OSError:
        size = 0  # Opening the file will report the error.
    return KernelFile(name, path, size, folder.rows.get(names.stem(name)), origin)


def open_kernel_file(file: KernelFile) -> TraceFile:
    """Open a file for a `with` block, and read its header. See `read_trace_file`."""
    text = open_stream(file.path, is_regular=file.size > 0)
    try:
        return read_trace_file(file.name, text, file.row, file.origin)
    except BaseException:
        text.close()
        raise


def read_trace_file(
    name: str,
    text: ByteStream,
    row: TracerStatsRow | None = None,
    origin: Origin | None = None,
    chunks: Iterator[bytes] | None = None,
) -> TraceFile:
    """Read a file's header, and return it as a `RawKernel` or a grouped `Kernel`.

    A grouped file whose header is unusable is returned as a plain `TraceFile`. The first pass
    reads `chunks`, if those are given.
    """
    start = read_start(text, chunks)
    if start.header.is_raw or (names.is_raw(name) and b"#BEGIN_TB" not in start.head):
        return RawKernel(name, text, row, start=start)
    kind = Kernel if start.header.layout else TraceFile
    return kind(name, text, row, origin, start)


def read_kernel_start(path: str) -> TraceFile | None:
    """Return a kernel with its header and first lines read, or None if it has no usable header."""
    try:
        with open_stream(path) as text:
            file = TraceFile(path, text)
    except OSError:
        return None
    return file if file.header.layout else None


def is_truncated(path: str) -> bool:
    """Return whether a grouped kernel ends before its last block does. The file is read in full."""
    with open_stream(path) as text:
        file = read_trace_file("", text)
        if isinstance(file, Kernel):
            body = file.body
            if body.ends_in_block or body.blocks < file.header.blocks:
                return True
    error = file.container_error
    return file.header.is_truncated or (error is not None and error.is_truncated)
