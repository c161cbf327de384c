"""A pool of processes that never outlive the command, however it ends."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager


@contextmanager
def process_pool(
    jobs: int, on_start: Callable[[Callable[[int], None]], None]
) -> Iterator[tuple[ProcessPoolExecutor, Callable[[], int]]]:
    """The pool, and the sum of what its workers report to the function that `on_start` gets."""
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

    pool = ProcessPoolExecutor(jobs, context, start_worker)
    try:
        yield pool, lambda: reported.get_obj().value
    finally:
        os.close(held_end)
        pool.shutdown(cancel_futures=True)
        os.close(lifeline)
