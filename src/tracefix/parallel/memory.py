"""Sharing out memory among the workers that group, and seeing that the disk has room."""

import os
from dataclasses import dataclass, replace

from tracefix.config.options import parse_size
from tracefix.errors import TracefixError
from tracefix.parallel.runner import Runner
from tracefix.repair.workspace import RepairContext
from tracefix.trace.files import PathLike
from tracefix.trace.limits import MIB

DEFAULT_MEMORY = "512M"
# What the interpreter, a worker process and a compressor take besides the sorter.
_COMMAND, _WORKER, _COMPRESSOR = 48 * MIB, 24 * MIB, 16 * MIB
_SMALLEST_SHARE = 96 * MIB
_COMPRESSOR_THREAD = 32 * MIB


@dataclass(frozen=True)
class MemoryBudget:
    """`--memory`, `--tmp` and `--no-space-check`."""

    memory: int
    tmp: str | None
    check_space: bool

    @classmethod
    def of(cls, memory: int | str, tmp: PathLike | None, check_space: bool) -> "MemoryBudget":
        if tmp is not None and not (os.path.isdir(tmp) and os.access(tmp, os.W_OK | os.X_OK)):
            raise TracefixError(f"--tmp {tmp}: not a folder that can be written")
        return cls(parse_size(memory), None if tmp is None else os.path.abspath(tmp), check_space)

    @property
    def max_jobs(self) -> int:
        return max((self.memory - _COMMAND) // _SMALLEST_SHARE, 1)

    def applied_to(self, order: RepairContext, runner: Runner, kernels: int) -> RepairContext:
        jobs = 1 if runner.is_remote else min(runner.jobs, kernels or 1)
        share = (self.memory - _COMMAND) // jobs - _COMPRESSOR - (_WORKER if jobs > 1 else 0)
        threads = (
            max(min(runner.cores, share // (4 * _COMPRESSOR_THREAD)), 1) if kernels == 1 else 1
        )
        share -= _COMPRESSOR_THREAD * threads if threads > 1 else 0
        memory = max(share, min(self.memory // 4, _COMPRESSOR))
        return replace(order, memory=memory, tmp=self.tmp, compressor_threads=threads)
