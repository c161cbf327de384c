"""The code that runs inside a worker process.

The parent sends a `Request`. The worker sends back any number of `BytesRead` messages and then one
`Returned` or `Raised`, and waits for the next request. It runs until the parent kills it or dies.
"""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

from tracefix.parallel.progress import OnBytesRead, reporting_to

# The parent blocks these while it starts a worker, and the worker unblocks them when it is ready.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The exit status of a worker that was not allowed to start its thread.
NO_THREAD_STATUS = 75
_SECONDS_BETWEEN_REPORTS = 0.1


class Request(NamedTuple):
    """A call for the worker to make, and whether it should send `BytesRead` meanwhile."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    wants_progress: bool


class BytesRead(NamedTuple):
    """How far the running call has read in its current file."""

    position: int


class Returned(NamedTuple):
    """The result of the call."""

    value: Any


class Raised(NamedTuple):
    """The exception that ended the call."""

    error: BaseException


def serve(connection_fd: int, lifeline_fd: int) -> NoReturn:
    """Answer requests until the process is ended.

    Args:
        connection_fd: The worker's end of its connection to the parent.
        lifeline_fd: The reading end of a pipe that only the parent has open for writing.
    """
    _reset_signals()
    try:
        threading.Thread(target=_exit_with_parent, args=(lifeline_fd,), daemon=True).start()
    except RuntimeError:
        os._exit(NO_THREAD_STATUS)
    connection = Connection(connection_fd)
    try:
        while True:
            answer = _answer(connection.recv_bytes(), connection)
            connection.send_bytes(answer)
    except (EOFError, OSError):  # The parent has died.
        os._exit(1)


def _reset_signals() -> None:
    """Drop the signal handlers that were inherited from the parent."""
    for number in STOP_SIGNALS:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    # A terminal sends Ctrl-C to the workers too, but it is for the parent to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def _exit_with_parent(lifeline_fd: int) -> NoReturn:
    """End this process as soon as the parent is gone, even in the middle of a task."""
    # Nothing is ever written, so this returns when the system closes the parent's end.
    os.read(lifeline_fd, 1)
    os._exit(1)


def _answer(pickled_request: bytes, connection: Connection) -> bytes:
    """Make the requested call, and return the pickled `Returned` or `Raised`."""
    try:
        request: Request = pickle.loads(pickled_request)
        with reporting_to(_progress_sender(connection) if request.wants_progress else None):
            return pickle.dumps(Returned(request.function(*request.arguments)))
    except BaseException as error:
        import traceback  # It is slow to load, and needed only here.

        # Pickling drops the traceback but keeps the notes.
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return pickle.dumps(Raised(error))


def _progress_sender(connection: Connection) -> OnBytesRead:
    """Return a listener that sends `BytesRead`, seldom enough not to fill the connection."""
    next_report = 0.0

    def send(position: int) -> None:
        nonlocal next_report
        if time.monotonic() >= next_report:
            connection.send(BytesRead(position))
            next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS

    return send
