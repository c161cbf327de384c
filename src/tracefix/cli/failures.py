"""How the command ends when tracefix itself fails or is stopped.

CI reads exit status 1 as "the trace has errors", so no failure of the tool may end with it.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

import click

from tracefix.cli.terminal import discard_output, warn
from tracefix.errors import TracefixError

COULD_NOT_RUN = 2
INTERRUPTED = 130


@contextmanager
def reporting_failures() -> Iterator[None]:
    """Turn any exception into one line on stderr and an exit status."""
    try:
        yield
    except (click.ClickException, click.exceptions.Exit):
        raise
    except (KeyboardInterrupt, click.Abort):
        exit_with("interrupted. No data was lost, and you can run the command again", INTERRUPTED)
    except Exception as error:
        exit_with(_describe(error))


def exit_with(message: str, status: int = COULD_NOT_RUN) -> NoReturn:
    """Print `message` to stderr if that is possible, and exit with `status`."""
    with suppress(OSError):
        warn(message)
    raise SystemExit(status) from None


def _describe(error: Exception) -> str:
    """Return the one line that tells the user about `error`."""
    if isinstance(error, TracefixError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, ImportError):
        return (
            f"a module that tracefix needs cannot be loaded ({error}). Install tracefix again, "
            "with a Python that was built with all of its standard library"
        )
    import traceback  # It is slow to load, and needed only here.

    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"internal error at {os.path.basename(frame.filename)}:{frame.lineno} "
        f"({type(error).__name__}: {error}). "
        "This is a bug in tracefix, not a problem in the traces. Please report it"
    )


@contextmanager
def standard_streams() -> Iterator[None]:
    """Refuse a closed stdout, and keep a failing stream from changing the status at exit."""
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (It stays open until the end.)
    if sys.stdout is None:
        exit_with("standard output is closed, so the result cannot be printed")
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                discard_output(stream)


class _Terminated(BaseException):
    """Raised in place of a signal, so that `finally` blocks run before the process ends."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """On SIGTERM or SIGHUP, unwind the stack before dying of that signal.

    A batch system ends a job with SIGTERM. Unwinding removes the file that marks the folder as in
    use, which would otherwise block the folder for every other node.
    """

    def unwind(number: int, _frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        raise _Terminated(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # Under nohup, SIGHUP stays ignored.
            signal.signal(number, unwind)
    try:
        yield
    except _Terminated as terminated:
        signal.raise_signal(terminated.number)
        # Process 1 of a container is immune to a signal that it does not handle.
        raise SystemExit(128 + terminated.number) from None
