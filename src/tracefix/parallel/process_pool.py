"""A pool of processes that never outlive the command, however it ends."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from tracefix.errors import TracefixError

Answer = TypeVar("Answer")

_PROBE_STACK_BYTES = 256 * 1024


class _Pool(ProcessPoolExecutor):
    """It is stopped by the death of its workers, which the standard one takes badly."""

    def submit(self, fn: Callable[..., Answer], /, *args: Any, **kwargs: Any) -> Future[Answer]:
        # Workers are forked here, and must not see a Ctrl-C before they ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future = super().submit(fn, *args, **kwargs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        # Before 3.12, a cancelled future crashes the thread that clears up after a dead worker.
        future.cancel = lambda: False  # type: ignore[method-assign]
        return future

    def stop(self) -> None:
        # With this end open, the rest of a dead worker's half-sent answer is awaited for ever.
        if writer := getattr(self._result_queue, "_writer", None):
            writer.close()
        self.shutdown()


def _require_room_for_tasks(count: int) -> None:
    """Raise unless this many more processes and threads are allowed. The standard pool would hang
    or print tracebacks if one of its own threads could not start."""
    release = threading.Event()
    started = []
    stack_size = threading.stack_size(_PROBE_STACK_BYTES)
    try:
        for _ in range(count):
            thread = threading.Thread(target=release.wait)
            thread.start()
            started.append(thread)
    except RuntimeError as error:
        raise TracefixError(
            "cannot start the worker processes, because the limit on processes (ulimit -u) is too "
            "low: raise it, or use --jobs 1"
        ) from error
    finally:
        threading.stack_size(stack_size)
        release.set()
        for thread in started:
            thread.join()


@contextmanager
def process_pool(
    jobs: int, on_start: Callable[[Callable[[int], None]], None]
) -> Iterator[tuple[ProcessPoolExecutor, Callable[[], int]]]:
    """The pool, and the sum of what its workers report to the function that `on_start` gets."""
    # Each worker is a process with one more thread, and the pool has two threads here.
    _require_room_for_tasks(2 * jobs + 2)
    context = multiprocessing.get_context("fork")
    reported = context.Value("q", 0)
    # Only this process keeps the writing end, so the pipe closes when it gives up or is killed.
    lifeline, held_end = os.pipe()

    def add(count: int) -> None:
        with reported.get_lock():
            reported.value += count

    def leave_with_parent() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    def start_worker() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.close(held_end)
        threading.Thread(target=leave_with_parent, daemon=True).start()
        on_start(add)

    pool = _Pool(jobs, context, start_worker)
    try:
        yield pool, lambda: reported.get_obj().value
    finally:
        os.close(held_end)
        pool.stop()
        os.close(lifeline)
