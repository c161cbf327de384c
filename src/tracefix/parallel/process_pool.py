"""A pool of worker processes that never outlive the command, however it ends.

`concurrent.futures.ProcessPoolExecutor` does not fit. Its workers share one pipe for results, so it
hangs if one is killed while it sends. It cannot stop a running task, its workers survive a parent
that is killed, and unless it forks, it runs the user's script again in each worker.

Here each worker has a connection of its own, so its death is an end of file, and the parent needs
no thread and no lock. `spawn.py` starts the workers, and `worker.py` is what they run.
"""

import errno
import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Self

from tracefix.errors import TracefixError
from tracefix.parallel.progress import ProgressCounter
from tracefix.parallel.spawn import Process, start_worker
from tracefix.parallel.task import Answer, Task
from tracefix.parallel.worker import (
    NO_THREAD_STATUS,
    STOP_SIGNALS,
    BytesRead,
    Raised,
    Request,
    Returned,
)

# The progress callback is called at least this often, so that a bar's clock keeps moving.
_REPORT_SECONDS = 0.2
_PROCESS_LIMIT_MESSAGE = (
    "cannot start the worker processes, because the limit on processes (ulimit -u) is too low. "
    "Raise the limit, or use --jobs 1"
)


@dataclass(eq=False)
class _Worker:
    """The parent's handle on one worker process."""

    process: Process
    connection: Connection
    # How far its task has read in the current file.
    bytes_read: int = 0

    def send(self, request: Request) -> None:
        """Start a call. The worker must be idle, or this could block while it sends its answer."""
        self.bytes_read = 0
        try:
            self.connection.send(request)
        except OSError:
            raise self._death_error() from None

    def receive(self) -> BytesRead | Returned | Raised:
        """Return the next message."""
        try:
            message: BytesRead | Returned | Raised = self.connection.recv()
        except (EOFError, OSError):  # An end of file in the middle of a message is an OSError.
            raise self._death_error() from None
        return message

    def _death_error(self) -> TracefixError:
        """Return the error that explains why the connection has closed."""
        self.process.kill()
        status = self.process.wait()
        if status == NO_THREAD_STATUS:
            return TracefixError(_PROCESS_LIMIT_MESSAGE)
        if status == -signal.SIGKILL:
            return TracefixError(
                "a worker process was killed, perhaps for lack of memory. "
                "Run the command again with fewer --jobs"
            )
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return TracefixError(
            f"a worker process {how} before it finished. Run the command again with --jobs 1"
        )


class ProcessPool:
    """A context manager that starts workers as they are needed, and kills them at its end."""

    def __init__(self) -> None:
        self._workers: list[_Worker] = []
        self._idle: list[_Worker] = []

    def __enter__(self) -> Self:
        # Only this process keeps the writing end, so workers see an end of file when it dies.
        self._lifeline_reader, self._lifeline_writer = os.pipe()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lifeline_writer)
        os.close(self._lifeline_reader)
        self._stop(list(self._workers))

    def run(
        self, tasks: Sequence[Task[Answer]], max_running: int, progress: ProgressCounter
    ) -> Iterator[tuple[Task[Answer], Answer]]:
        """Run at most `max_running` tasks at once, and yield each with its answer as it ends.

        If a task raises, or the caller stops iterating, the tasks that still run are killed.
        """
        waiting = deque(tasks)
        running: dict[_Worker, Task[Answer]] = {}

        def start_tasks() -> None:
            count = min(max_running - len(running), len(waiting))
            # New interpreters load side by side if all are started before any is sent a task.
            while len(self._idle) < count:
                self._add_worker()
            for _ in range(count):
                worker = self._idle.pop()
                task = running[worker] = waiting.popleft()
                worker.send(Request(task.function, task.arguments, progress.is_wanted))

        try:
            start_tasks()
            while running:
                finished = self._collect(running)
                # The workers get their next tasks first, because the caller may take a while.
                start_tasks()
                for task, outcome in finished:
                    if isinstance(outcome, Raised):
                        raise outcome.error
                    progress.add_finished(task.size)
                    yield task, outcome.value
                progress.report(sum(worker.bytes_read for worker in running))
        finally:
            self._stop([worker for worker in running if worker in self._workers])

    def _collect(
        self, running: dict[_Worker, Task[Answer]]
    ) -> list[tuple[Task[Answer], Returned | Raised]]:
        """Wait briefly for messages. Remove the finished tasks from `running`, and return them."""
        ready = wait([worker.connection for worker in running], _REPORT_SECONDS)
        finished = []
        for worker in [worker for worker in running if worker.connection in ready]:
            message = worker.receive()
            if isinstance(message, BytesRead):
                worker.bytes_read = message.position
            else:
                finished.append((running.pop(worker), message))
                self._idle.append(worker)
        return finished

    def _add_worker(self) -> None:
        """Start one more worker, which is idle at first."""
        parent_end, worker_end = Pipe()
        parent_fds = [self._lifeline_writer, parent_end.fileno()]
        parent_fds += [worker.connection.fileno() for worker in self._workers]
        # A Ctrl-C must wait until the worker ignores it, and until the worker is on record here.
        old_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            process = start_worker(worker_end.fileno(), self._lifeline_reader, parent_fds)
            worker = _Worker(process, parent_end)
            self._workers.append(worker)
            self._idle.append(worker)
        except OSError as error:
            parent_end.close()
            if error.errno == errno.EAGAIN:
                raise TracefixError(_PROCESS_LIMIT_MESSAGE) from error
            raise
        finally:
            worker_end.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, old_mask)

    def _stop(self, workers: list[_Worker]) -> None:
        """Kill these workers and wait for them, so that none writes to a file afterwards."""
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.process.wait()
            worker.connection.close()
            self._workers.remove(worker)
