"""Opening a kernel file as grouped or raw, whichever it holds."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tracefix.trace import names
from tracefix.trace.containers import open_text
from tracefix.trace.containers.stream import Text
from tracefix.trace.directory import Directory
from tracefix.trace.kernel import Kernel, Origin, Source
from tracefix.trace.raw import RawKernel
from tracefix.trace.tracer_stats import Row


def source_of(name: str, text: Text, row: Row | None, origin: Origin | None = None) -> Source:
    kernel = Kernel(name, text, row)
    kernel.origin = origin
    is_raw = kernel.header.is_raw or (names.is_raw(name) and b"#BEGIN_TB" not in kernel.head)
    return RawKernel(name, text, row) if is_raw else kernel


def start_of(path: str) -> Source | None:
    """Return a kernel with its header and first lines read, or None if it has no usable header."""
    try:
        with open_text(path) as text:
            source = Source(path, text)
    except OSError:
        return None
    return source if source.header.layout else None


def is_truncated(path: str) -> bool:
    """Return whether a grouped kernel ends before its last block does. The file is read in full."""
    with open_text(path) as text:
        kernel = Kernel(path, text)
        for _ in kernel.warps(every=False):
            pass
    if kernel.header.is_cut or (kernel.damage and kernel.damage.cut):
        return True
    body = kernel.body
    return body is not None and (body.ends_in_block or body.blocks < kernel.header.blocks)


class Job(NamedTuple):
    name: str
    path: str
    size: int
    row: Row | None
    origin: Origin | None = None


def job_for(folder: Directory, name: str) -> Job:
    path = folder.path_of(name)
    try:
        size = os.stat(path).st_size
    except OSError:
        size = 0  # opening it will say why
    return Job(name, path, size, folder.rows.get(names.stem(name)))


@contextmanager
def opened(job: Job) -> Iterator[Source]:
    with open_text(job.path) as text:
        yield source_of(job.name, text, job.row, job.origin)
