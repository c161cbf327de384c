"""Running tasks in this process, in a pool of processes, or on any executor."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING, Self, TypeVar

from tracefix.errors import TracefixError
from tracefix.parallel.cores import available_cores
from tracefix.parallel.progress import ProgressCounter, reporting_to
from tracefix.parallel.task import Answer, Task
from tracefix.trace import limits
from tracefix.trace.containers import container_of

# These are slow to load, and a small folder needs neither.
if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from tracefix.parallel.process_pool import ProcessPool

Item = TypeVar("Item")

# Starting processes takes longer than reading this much.
MIN_POOL_BYTES = 24 * limits.MIB
_MAX_BATCH_BYTES = 32 * limits.MIB
_MAX_BATCH_FILES = 256
# With several batches for each job, the jobs finish at about the same time.
_BATCHES_PER_JOB = 4
# Opening a file and applying the rules to it takes about as long as reading this much.
_FILE_OVERHEAD_BYTES = 65536
# An executor is given more tasks than it can run at once, so that it never waits for the next.
_SUBMITTED_PER_JOB = 3
_REPORT_SECONDS = 0.2


def estimated_bytes(name: str, size: int) -> int:
    """Estimate the work of reading the file `name`, of `size` bytes on disk, in bytes of text."""
    return _FILE_OVERHEAD_BYTES + size * container_of(name).typical_ratio


def batches(
    items: Sequence[Item], work_sizes: Sequence[int], jobs: int
) -> Iterator[tuple[list[Item], int]]:
    """Split `items` into batches that are worth sending to a worker, keeping their order.

    `work_sizes` has the `estimated_bytes` of each item. Each batch is yielded with their sum.
    """
    max_bytes = min(sum(work_sizes) // (jobs * _BATCHES_PER_JOB), _MAX_BATCH_BYTES)
    batch: list[Item] = []
    total = 0
    for item, work_bytes in zip(items, work_sizes, strict=True):
        if batch and (total + work_bytes > max_bytes or len(batch) == _MAX_BATCH_FILES):
            yield batch, total
            batch, total = [], 0
        batch.append(item)
        total += work_bytes
    if batch:
        yield batch, total


class Runner:
    """A context manager that decides where tasks run, and runs them.

    Attributes:
        jobs: How many tasks can run at once. On a cluster it is known only inside the `with` block.
        cores: How many cores the user allows on this machine, whatever `max_jobs` is.
        is_remote: Whether tasks run on a Dask cluster, and so do not share this machine's memory.
    """

    def __init__(
        self,
        folders: Iterable[str],
        *,
        max_jobs: int | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        executor: "Executor | None" = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """Record the options. No process is started until it is needed.

        Args:
            folders: The absolute paths of the folders that a cluster's workers must be able to see.
            max_jobs: An upper limit on `jobs`. It does not apply to a cluster.
            jobs: The number of processes. The default is every core that this process may use.
            scheduler: The address of a Dask scheduler to run the tasks on.
            executor: An executor to run the tasks on. It is not shut down afterwards.
            progress: Called with the bytes done and the total, in the thread that calls `run`.
        """
        if jobs is not None and jobs < 1:
            raise TracefixError("--jobs must be 1 or more")
        self.cores = jobs or available_cores()
        self.jobs = min(self.cores, max_jobs or self.cores)
        self.is_remote = scheduler is not None
        self._folders = list(folders)
        self._scheduler = scheduler
        self._executor = executor
        self._progress = progress
        self._pool: ProcessPool | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            from tracefix.parallel.dask import connect

            cluster = connect(self._scheduler, self._folders)
            self._executor, self.jobs = self._cleanup.enter_context(cluster)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(
        self, tasks: Sequence[Task[Answer]], max_running: int | None = None
    ) -> Iterator[tuple[Task[Answer], Answer]]:
        """Start the tasks in the order given, and yield each with its answer as it finishes.

        At most `max_running` of them run at once, however many jobs there are, on an executor or a
        cluster too. An exception that a task raises is raised here.
        """
        progress = ProgressCounter(self._progress, sum(task.size for task in tasks))
        if self._executor is not None:
            max_submitted = self.jobs * _SUBMITTED_PER_JOB
            max_submitted = min(max_submitted, max_running or max_submitted)
            return _run_on_executor(self._executor, tasks, max_submitted, progress)
        processes = min(self.jobs, max_running or self.jobs, len(tasks))
        if processes > 1 and sum(task.work_bytes for task in tasks) >= MIN_POOL_BYTES:
            from tracefix.parallel.process_pool import ProcessPool
            from tracefix.parallel.spawn import can_start_workers

            if can_start_workers(must_fork=any(task.runs_plugins for task in tasks)):
                if self._pool is None:
                    self._pool = self._cleanup.enter_context(ProcessPool())
                return self._pool.run(tasks, processes, progress)
        return _run_in_this_process(tasks, progress)


def _run_in_this_process(
    tasks: Sequence[Task[Answer]], progress: ProgressCounter
) -> Iterator[tuple[Task[Answer], Answer]]:
    for task in tasks:
        with reporting_to(progress.report if progress.is_wanted else None):
            answer = task.function(*task.arguments)
        progress.add_finished(task.size)
        progress.report()
        yield task, answer


def _run_on_executor(
    executor: "Executor",
    tasks: Sequence[Task[Answer]],
    max_submitted: int,
    progress: ProgressCounter,
) -> Iterator[tuple[Task[Answer], Answer]]:
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait

    waiting = iter(tasks)
    submitted: dict[Future[Answer], Task[Answer]] = {}
    try:
        while True:
            for task in islice(waiting, max_submitted - len(submitted)):
                submitted[executor.submit(task.function, *task.arguments)] = task
            if not submitted:
                return
            for future in wait(submitted, _REPORT_SECONDS, FIRST_COMPLETED).done:
                task = submitted.pop(future)
                progress.add_finished(task.size)
                yield task, future.result()
            progress.report()
    except BrokenExecutor as error:
        raise TracefixError(
            "a worker process was killed, perhaps for lack of memory. "
            "Run the command again with fewer workers"
        ) from error
    finally:
        for future in submitted:
            future.cancel()
