"""`show`: a warp around a line."""

import os

from tracefix.analysis.warp_view import find_warp, view_warp
from tracefix.errors import TracefixError
from tracefix.results import WarpView
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import CorruptContainerError
from tracefix.trace.files import PathLike
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import read_trace_file


def show(
    file: PathLike,
    *,
    line: int | None = None,
    block: tuple[int, int, int] | None = None,
    warp: int | None = None,
    context: int = 10,
) -> WarpView:
    """The warp at that line, or that block and warp; else the first unusual one, or the first."""
    name = os.fspath(file)
    if line is not None and (block, warp) != (None, None):
        raise TracefixError("give either a line, or a block and warp")
    try:
        with open_stream(name) as text:
            kernel = read_trace_file(name, text, None)
            if not (kernel.is_raw or isinstance(kernel, Kernel)):
                faults = (fault.message for fault in kernel.header.faults)
                reason = kernel.container_error or next(faults, "its header is unusable")
                raise TracefixError(f"{name} has no warps: {reason}")
            if not isinstance(kernel, Kernel):
                raise TracefixError(
                    f"{name} is a raw trace, whose warps are interleaved: run tracefix process "
                    "first"
                )
            return view_warp(kernel, find_warp(kernel, line, block, warp), line, context)
    except OSError as error:
        raise TracefixError(f"{name}: {error.strerror}") from error
    except CorruptContainerError as error:
        raise TracefixError(f"{name}: {error}") from error
