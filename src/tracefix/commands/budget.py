"""Sharing out memory among the workers that group, and seeing that the disk has room."""

import os
import shutil
from dataclasses import dataclass, replace

from tracefix.commands.drafts import Order
from tracefix.commands.mend import Assignment
from tracefix.commands.options import PathLike, parse_size
from tracefix.commands.survey import Job
from tracefix.commands.workers import Workers
from tracefix.errors import TracefixError
from tracefix.trace import names
from tracefix.trace.containers import open_text
from tracefix.trace.limits import MIB

DEFAULT_MEMORY = "512M"
# What the interpreter, a worker process and a compressor take besides the sorter.
_COMMAND, _WORKER, _COMPRESSOR = 48 * MIB, 24 * MIB, 16 * MIB
_SMALLEST_SHARE = 96 * MIB
_COMPRESSOR_THREAD = 32 * MIB
# Grouped text is at least this much of the raw, whose lines are longer by their ids.
_LEAST_SHARE = 0.55


@dataclass(frozen=True)
class Budget:
    """`--memory`, `--tmp` and `--no-space-check`."""

    memory: int
    tmp: str | None
    check_space: bool

    @classmethod
    def of(cls, memory: int | str, tmp: PathLike | None, check_space: bool) -> "Budget":
        if tmp is not None and not (os.path.isdir(tmp) and os.access(tmp, os.W_OK | os.X_OK)):
            raise TracefixError(f"--tmp {tmp}: not a folder that can be written")
        return cls(parse_size(memory), None if tmp is None else os.path.abspath(tmp), check_space)

    @property
    def most_jobs(self) -> int:
        return max((self.memory - _COMMAND) // _SMALLEST_SHARE, 1)

    def applied_to(self, order: Order, workers: Workers, kernels: int) -> Order:
        jobs = 1 if workers.is_remote else min(workers.jobs, kernels or 1)
        share = (self.memory - _COMMAND) // jobs - _COMPRESSOR - (_WORKER if jobs > 1 else 0)
        threads = (
            max(min(workers.cores, share // (4 * _COMPRESSOR_THREAD)), 1) if kernels == 1 else 1
        )
        share -= _COMPRESSOR_THREAD * threads if threads > 1 else 0
        memory = max(share, min(self.memory // 4, _COMPRESSOR))
        return replace(order, memory=memory, tmp=self.tmp, compressor_threads=threads)


def refuse_without_room(
    assignments: list[Assignment], order: Order, frees_raw: bool = False
) -> None:
    """Only where the disk clearly cannot hold the grouped kernels, or the spill of the largest."""
    raws = [work.raw for work in assignments if work.raw and not work.grouped]
    if order.staging is None or not raws:
        return
    texts = [int(_text_size(job) * _LEAST_SHARE) for job in raws]
    plain = [
        size
        for job, size in zip(raws, texts, strict=True)
        if (order.container or names.container_of(job.name)) == "text"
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


def _text_size(job: Job) -> int:
    if job.size < MIB // 16 or not job.name.endswith(".xz"):
        return job.size
    try:
        with open_text(job.path) as text:
            return text.size() or job.size
    except OSError:
        return 0
