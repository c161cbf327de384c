"""Refusing to group when the disk clearly has no room."""

import os
import shutil

from tracefix.errors import TracefixError
from tracefix.repair.kernel import KernelInputs
from tracefix.repair.workspace import RepairContext
from tracefix.trace.containers import container_of, open_stream
from tracefix.trace.limits import MIB
from tracefix.trace.reader import KernelFile

# Grouped text is at least this much of the raw, whose lines are longer by their ids.
_LEAST_SHARE = 0.55


def refuse_without_room(
    assignments: list[KernelInputs], order: RepairContext, frees_raw: bool = False
) -> None:
    """Only where the disk clearly cannot hold the grouped kernels, or the spill of the largest."""
    raws = [work.raw for work in assignments if work.raw and not work.grouped]
    if order.staging is None or not raws:
        return
    texts = [int(_text_size(job) * _LEAST_SHARE) for job in raws]
    plain = [
        size
        for job, size in zip(raws, texts, strict=True)
        if (order.container or container_of(job.name).name) == "text"
    ]
    spill = max(texts) if max(texts) > order.memory else 0
    needs: dict[int, tuple[str, int]] = {}
    for place, size in (
        (order.staging, max(plain, default=0) if frees_raw else sum(plain)),
        (order.tmp or order.staging, spill),
    ):
        device = os.stat(place).st_dev
        needs[device] = place, needs.get(device, (place, 0))[1] + size
    for place, size in needs.values():
        usage = shutil.disk_usage(place)
        # Some network and FUSE file systems report a size of zero.
        if usage.total and size > usage.free:
            raise TracefixError(
                f"not started: grouping needs at least {size / MIB:,.0f} MiB in "
                f"{place.removesuffix('/.tracefix/tmp')}, "
                f"which has {usage.free / MIB:,.0f} MiB free. Use -o or --tmp for another disk, or "
                "process --to xz. If the file system compresses or misreports its space, use "
                "--no-space-check"
            )


def _text_size(job: KernelFile) -> int:
    if job.size < MIB // 16 or not job.name.endswith(".xz"):
        return job.size
    try:
        with open_stream(job.path) as text:
            return text.size() or job.size
    except OSError:
        return 0
