"""`open_kernel`: read a kernel's instructions, for an analysis of one's own."""

import os

from tracefix.analysis.kernel_reader import KernelReader
from tracefix.errors import TracefixError
from tracefix.trace import names
from tracefix.trace.files import PathLike


def open_kernel(path: PathLike, *, allow_damage: bool = False) -> KernelReader:
    """Open a kernel file for reading in flat memory. Use the result in a `with` block.

    A raw kernel gives what `process` would make of it. It is grouped into a temporary file when its
    instructions are first needed.

    Args:
        path: A raw or grouped kernel file, in any container.
        allow_damage: Read the valid lines of a damaged or truncated kernel. By default, a loop over
            such a kernel raises TracefixError.
    """
    name = os.fsdecode(path)
    if os.path.isdir(name):
        raise TracefixError(f"{name} is a folder. Give the path of one kernel file in it")
    file = os.path.basename(name)
    if names.is_grouped_list(file) or names.is_raw_list(file):
        raise TracefixError(f"{name} is a kernel list. Give the path of one kernel file in it")
    return KernelReader(name, allow_damage)
