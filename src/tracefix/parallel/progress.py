"""Passing progress from the code that reads a file to whoever runs that code as a task."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from tracefix.trace import limits

# Called with a number of bytes that have been read so far.
OnBytesRead = Callable[[int], None]

_MAX_REPORTS_PER_FILE = 512
_NO_METER = nullcontext()

# The listener of the running task. Each thread has its own value of a context variable.
_listener: ContextVar[OnBytesRead | None] = ContextVar("progress_listener", default=None)


@contextmanager
def reporting_to(listener: OnBytesRead | None) -> Iterator[None]:
    """Send the reports of every `progress_meter` inside the `with` block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def progress_meter(size: int) -> AbstractContextManager[OnBytesRead | None]:
    """Return a context manager for reporting how far a task has read in a file of `size` bytes.

    It gives a function to call with each new position in the file. It gives None if nobody is
    listening, or if the file is so small that counting it when the task ends is good enough.
    """
    listener = _listener.get()
    if listener is None or size < limits.MIB:
        return _NO_METER
    reported = 0

    def on_chunk(position: int) -> None:
        nonlocal reported
        position = min(position, size)
        if position - reported > size // _MAX_REPORTS_PER_FILE:
            reported = position
            listener(position)

    return nullcontext(on_chunk)


class ProgressCounter:
    """Adds up the progress of a list of tasks, and passes the sum to the user's callback."""

    def __init__(self, callback: Callable[[int, int], None] | None, total: int) -> None:
        """`callback` is called with the bytes done and `total`."""
        self._callback = callback
        self._total = total
        self._finished = 0

    @property
    def is_wanted(self) -> bool:
        """Whether there is a callback, without which tasks need not report their progress."""
        return self._callback is not None

    def add_finished(self, size: int) -> None:
        """Count a task of `size` bytes as finished."""
        self._finished += size

    def report(self, in_running_tasks: int = 0) -> None:
        """Call the callback. `in_running_tasks` is the number of bytes that those have read."""
        if self._callback is not None:
            self._callback(min(self._finished + in_running_tasks, self._total), self._total)
