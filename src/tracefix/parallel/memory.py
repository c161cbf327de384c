"""Sharing `--memory` among the workers that sort raw kernels."""

from dataclasses import dataclass
from typing import NamedTuple

from tracefix.parallel.runner import Runner
from tracefix.trace import limits

DEFAULT_MEMORY = "512M"
# What the command's own process, a worker process and a compressor need besides the sorter.
_COMMAND_BYTES = 48 * limits.MIB
_WORKER_BYTES = 24 * limits.MIB
_COMPRESSOR_BYTES = 16 * limits.MIB
_COMPRESSOR_THREAD_BYTES = 32 * limits.MIB
# With less than this for each worker, fewer workers are faster.
_MIN_SHARE_BYTES = 96 * limits.MIB


def _bytes_of_threads(threads: int) -> int:
    return _COMPRESSOR_THREAD_BYTES * threads if threads > 1 else 0


class MemoryShare(NamedTuple):
    """What the task for one kernel may use."""

    sort_bytes: int
    compressor_threads: int
    # The threads that all tasks may have together, if none of them sorts.
    threads_without_sort: int = 1

    def with_threads(self, threads: int) -> "MemoryShare":
        """Return the share of a task that has that many threads, and is not expected to sort.

        It still sorts if a grouped file turns out to be raw, so the threads' memory is taken off.
        """
        added_bytes = max(
            _bytes_of_threads(threads) - _bytes_of_threads(self.compressor_threads), 0
        )
        sort_bytes = max(self.sort_bytes - added_bytes, min(self.sort_bytes, _COMPRESSOR_BYTES))
        return self._replace(sort_bytes=sort_bytes, compressor_threads=threads)


@dataclass(frozen=True)
class MemoryBudget:
    """The memory that all workers together may use for grouping."""

    total_bytes: int

    @property
    def max_sorters(self) -> int:
        """How many kernels may be sorted at once."""
        return max((self.total_bytes - _COMMAND_BYTES) // _MIN_SHARE_BYTES, 1)

    def share(self, runner: Runner, kernels: int) -> MemoryShare:
        """Return each task's share. On a cluster, each worker has the whole budget."""
        sorters = 1 if runner.is_remote else min(runner.jobs, self.max_sorters, kernels or 1)
        share = (self.total_bytes - _COMMAND_BYTES) // sorters - _COMPRESSOR_BYTES
        if sorters > 1:
            share -= _WORKER_BYTES
        threads = 1
        if kernels == 1:
            # The other cores are idle, so the compressor may use them and a quarter of the memory.
            threads = max(min(runner.cores, share // (4 * _COMPRESSOR_THREAD_BYTES)), 1)
        share -= _bytes_of_threads(threads)
        sort_bytes = max(share, min(self.total_bytes // 4, _COMPRESSOR_BYTES))
        return MemoryShare(sort_bytes, threads, self._max_threads(runner))

    def _max_threads(self, runner: Runner) -> int:
        spare_bytes = self.total_bytes - _COMMAND_BYTES - _WORKER_BYTES
        return max(min(runner.cores, spare_bytes // _COMPRESSOR_THREAD_BYTES), 1)
