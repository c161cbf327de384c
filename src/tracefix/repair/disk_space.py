"""Refusing to start grouping when the disk clearly has no room."""

import os
import shutil

from tracefix.errors import TracefixError
from tracefix.repair.context import KernelInputs, RepairContext
from tracefix.storage.paths import TEMP_FILES
from tracefix.trace import limits
from tracefix.trace.containers import PLAIN_TEXT, container_of, open_stream
from tracefix.trace.folder import BACKUPS
from tracefix.trace.reader import KernelFile

# Grouped text is at least this fraction of the raw text, whose lines are longer by their ids.
_MIN_GROUPED_FRACTION = 0.55
# Below this size, a compressed file is not opened to ask how much text it holds.
_MIN_MEASURED_BYTES = limits.MIB // 16


def require_disk_space(
    kernels: list[KernelInputs], context: RepairContext, frees_raw: bool = False
) -> None:
    """Raise if the disk clearly cannot hold the grouped kernels, or the spill of the largest.

    `frees_raw` says that each raw file is deleted once it has been grouped.
    """
    raw_files = [inputs.raw for inputs in kernels if inputs.raw and not inputs.grouped]
    if context.staging is None or not raw_files:
        return
    sizes = [int(_text_size(file) * _MIN_GROUPED_FRACTION) for file in raw_files]
    uncompressed = [
        size
        for file, size in zip(raw_files, sizes, strict=True)
        if (context.container or container_of(file.name).name) == PLAIN_TEXT.name
    ]
    output_bytes = max(uncompressed, default=0) if frees_raw else sum(uncompressed)
    spill_bytes = max(sizes) if max(sizes) > context.memory.sort_bytes else 0
    spill_folder = context.tmp or context.staging
    if os.stat(spill_folder).st_dev == os.stat(context.staging).st_dev:
        _require(spill_folder, output_bytes + spill_bytes)
    else:
        _require(context.staging, output_bytes)
        _require(spill_folder, spill_bytes)


def _require(folder: str, size: int) -> None:
    usage = shutil.disk_usage(folder)
    # Some network and FUSE file systems report a size of zero.
    if usage.total and size > usage.free:
        raise TracefixError(
            f"grouping was not started, because it needs at least {size / limits.MIB:,.0f} MiB "
            f"in {folder.removesuffix(f'/{BACKUPS}/{TEMP_FILES}')}, "
            f"which has {usage.free / limits.MIB:,.0f} MiB free. "
            "Use -o or --tmp for another disk, or process --to xz. "
            "If the file system compresses or misreports its space, use --no-space-check"
        )


def _text_size(file: KernelFile) -> int:
    if file.size < _MIN_MEASURED_BYTES or container_of(file.name) == PLAIN_TEXT:
        return file.size
    try:
        with open_stream(file.path) as text:
            return text.size() or file.size
    except OSError:
        return 0
