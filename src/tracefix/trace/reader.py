"""Opening a kernel file as grouped or raw, whichever it holds."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tracefix.trace import names
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import ByteStream
from tracefix.trace.directory import Directory
from tracefix.trace.kernel import Kernel, Origin, TraceFile
from tracefix.trace.raw import RawKernel
from tracefix.trace.tracer_stats import TracerStatsRow


def read_trace_file(
    name: str, text: ByteStream, row: TracerStatsRow | None, origin: Origin | None = None
) -> TraceFile:
    kernel = Kernel(name, text, row)
    kernel.origin = origin
    is_raw = kernel.header.is_raw or (names.is_raw(name) and b"#BEGIN_TB" not in kernel.head)
    return RawKernel(name, text, row) if is_raw else kernel


def read_kernel_start(path: str) -> TraceFile | None:
    """Return a kernel with its header and first lines read, or None if it has no usable header."""
    try:
        with open_stream(path) as text:
            source = TraceFile(path, text)
    except OSError:
        return None
    return source if source.header.layout else None


def is_truncated(path: str) -> bool:
    """Return whether a grouped kernel ends before its last block does. The file is read in full."""
    with open_stream(path) as text:
        kernel = Kernel(path, text)
        for _ in kernel.warps(every=False):
            pass
    if kernel.header.is_truncated or (
        kernel.container_error and kernel.container_error.is_truncated
    ):
        return True
    body = kernel.body
    return body is not None and (body.ends_in_block or body.blocks < kernel.header.blocks)


class KernelFile(NamedTuple):
    name: str
    path: str
    size: int
    row: TracerStatsRow | None
    origin: Origin | None = None


def kernel_file_in(folder: Directory, name: str) -> KernelFile:
    path = folder.path_of(name)
    try:
        size = os.stat(path).st_size
    except OSError:
        size = 0  # opening it will say why
    return KernelFile(name, path, size, folder.rows.get(names.stem(name)))


@contextmanager
def open_kernel_file(job: KernelFile) -> Iterator[TraceFile]:
    with open_stream(job.path) as text:
        yield read_trace_file(job.name, text, job.row, job.origin)
