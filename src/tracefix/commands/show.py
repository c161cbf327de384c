"""`show`: look at the lines of one warp."""

import os

from tracefix.analysis.warp_view import find_warp, require_warps, view_warp
from tracefix.errors import TracefixError
from tracefix.results import WarpView
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import CorruptContainerError
from tracefix.trace.files import PathLike
from tracefix.trace.header import Dims
from tracefix.trace.reader import read_trace_file

_MAX_DIGITS = 19


def show(
    file: PathLike,
    *,
    line: int | None = None,
    block: Dims | str | None = None,
    warp: int | None = None,
    context: int = 10,
) -> WarpView:
    """Return part of one warp of a grouped kernel.

    Without `line`, `block` or `warp`, it is the first unusual warp, or else the first warp.

    Args:
        file: The kernel file, in any container.
        line: A line of the file. The view is of its warp, and is centred on it.
        block: The id of the warp's thread block, as a tuple or as in "3,0,0".
        warp: The warp's id within its thread block.
        context: The number of lines to give on each side.
    """
    name = os.fspath(file)
    if isinstance(block, str):
        block = _parse_block_id(block)
    if line is not None and (block, warp) != (None, None):
        raise TracefixError("give either a line, or a block and a warp, but not both")
    try:
        with open_stream(name) as text:
            kernel = require_warps(read_trace_file(name, text))
            return view_warp(kernel, find_warp(kernel, line, block, warp), line, context)
    except OSError as error:
        raise TracefixError(f"{name}: {error.strerror}") from error
    except CorruptContainerError as error:
        raise TracefixError(f"{name}: {error}") from error


def _parse_block_id(text: str) -> Dims:
    """Return the thread block that "X,Y,Z" names. Y and Z are 0 if they are left out."""
    parts = [part.strip() for part in text.strip("()").split(",")]
    if len(parts) > 3 or not all(part.isdecimal() and len(part) <= _MAX_DIGITS for part in parts):
        raise TracefixError("--block: write the thread block as X,Y,Z, such as 3,0,0")
    x, y, z = [int(part) for part in parts] + [0] * (3 - len(parts))
    return x, y, z
