"""Running picklable tasks here, on this machine's cores, or on any executor."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from tracefix.config.options import RunOptions
from tracefix.errors import TracefixError
from tracefix.trace import limits
from tracefix.trace.containers.stream import OnChunk

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Starting processes takes longer than reading this much.
MIN_POOL_BYTES = 24 * limits.MIB
_BATCH_BYTES = 32 * limits.MIB
_BATCH_FILES = 256
_USUAL_RATIO = 30
_UNMETERED = nullcontext()

# Adds to the bytes that running tasks have read. Set in each process that runs tasks for us.
_advance: Callable[[int], None] | None = None


class Task(NamedTuple, Generic[Answer]):
    function: Callable[..., Answer]
    arguments: tuple[Any, ...]
    # Bytes on disk, for the progress bar, and about how much text that is.
    size: int
    work_bytes: int
    # The caller's own, to know the answer by. It is not sent.
    tag: Any = None


def estimated_bytes(name: str, size: int) -> int:
    return 65536 + size * (_USUAL_RATIO if name.endswith((".xz", ".tracez")) else 1)


def batches(
    items: Sequence[Item], work_sizes: Sequence[int], jobs: int
) -> Iterator[tuple[list[Item], int]]:
    """Small files travel together, so that a task is worth sending."""
    enough = min(sum(work_sizes) // (jobs * 4), _BATCH_BYTES)
    batch: list[Item] = []
    total = 0
    for item, work_bytes in zip(items, work_sizes, strict=True):
        if batch and (total + work_bytes > enough or len(batch) == _BATCH_FILES):
            yield batch, total
            batch, total = [], 0
        batch.append(item)
        total += work_bytes
    if batch:
        yield batch, total


def progress_meter(size: int) -> AbstractContextManager[OnChunk | None]:
    """Reports how far a task has come in a large file, until the task's own size takes over."""
    return _progress_meter(size, _advance) if _advance and size >= limits.MIB else _UNMETERED


@contextmanager
def _progress_meter(size: int, advance: Callable[[int], None]) -> Iterator[OnChunk]:
    reported = 0

    def on_chunk(position: int) -> None:
        nonlocal reported
        if min(position, size) - reported > size >> 9:
            advance(min(position, size) - reported)
            reported = min(position, size)

    try:
        yield on_chunk
    finally:
        advance(-reported)


class Runner:
    def __init__(
        self, options: RunOptions, folders: Iterable[str], most: int | None = None
    ) -> None:
        jobs = options.get("jobs")
        if jobs is not None and jobs < 1:
            raise TracefixError("--jobs must be 1 or more")
        self.jobs = jobs or (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
        self.cores = self.jobs
        self.jobs = min(self.jobs, most or self.jobs)
        self._executor: Executor | None = options.get("executor")
        self._scheduler, self._folders = options.get("scheduler"), list(folders)
        self._progress = options.get("progress")
        self._cleanup = ExitStack()
        self._in_flight: Callable[[], int] = lambda: 0
        self._is_ours = self._executor is None and self._scheduler is None
        self.is_remote = self._scheduler is not None

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            from tracefix.parallel.dask import connect

            self._executor, self.jobs = self._cleanup.enter_context(
                connect(self._scheduler, self._folders)
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, tasks: Sequence[Task[Answer]]) -> Iterator[tuple[Task[Answer], Answer]]:
        """Each task with its answer, in the order in which they end."""
        few = (
            self.jobs == 1
            or len(tasks) < 2
            or sum(task.work_bytes for task in tasks) < MIN_POOL_BYTES
        )
        return self._run_here(tasks) if self._is_ours and few else self._run_elsewhere(tasks)

    def _run_here(self, tasks: Sequence[Task[Answer]]) -> Iterator[tuple[Task[Answer], Answer]]:
        global _advance
        progress, total, done = self._progress, sum(task.size for task in tasks), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            if progress and count > 0:
                progress(done, total)

        for task in tasks:
            _advance = advance if progress else None
            try:
                answer = task.function(*task.arguments)
            finally:
                _advance = None
            advance(task.size)
            yield task, answer

    def _run_elsewhere(
        self, tasks: Sequence[Task[Answer]]
    ) -> Iterator[tuple[Task[Answer], Answer]]:
        from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait

        if self._executor is None:
            from tracefix.parallel.process_pool import process_pool

            self._executor, self._in_flight = self._cleanup.enter_context(
                process_pool(self.jobs, _set_advance)
            )
        executor, waiting = self._executor, iter(tasks)
        total, done = sum(task.size for task in tasks), 0
        running: dict[Future[Answer], Task[Answer]] = {}
        try:
            while True:
                for task in islice(waiting, self.jobs * 3 - len(running)):
                    running[executor.submit(task.function, *task.arguments)] = task
                if not running:
                    return
                for future in wait(running, 0.2, FIRST_COMPLETED).done:
                    task = running.pop(future)
                    done += task.size
                    yield task, future.result()
                if self._progress:
                    self._progress(min(done + self._in_flight(), total), total)
        except BrokenExecutor as error:
            raise TracefixError(
                "a worker process was killed, perhaps for lack of memory"
            ) from error
        finally:
            for future in running:
                future.cancel()


def _set_advance(advance: Callable[[int], None]) -> None:
    global _advance
    _advance = advance
