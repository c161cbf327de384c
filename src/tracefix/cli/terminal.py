"""Writing results to stdout, and messages and the progress bar to stderr."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

import click

from tracefix.display import printable
from tracefix.errors import TracefixError

# A quick run shows no bar, and does not pay for loading one.
_QUIET_SECONDS = 0.3
_REFRESH_SECONDS = 0.1
# Output to a file or a pipe is not wrapped, so that a log can be searched line by line.
_UNWRAPPED = 10_000


def width(default: int = _UNWRAPPED) -> int:
    """Return the terminal's width or $COLUMNS, or `default` if there is neither."""
    if sys.stdout.isatty() or "COLUMNS" in os.environ:
        return shutil.get_terminal_size().columns
    return default


def wants_colour() -> bool:
    """Return whether stdout should get colour, obeying NO_COLOR and FORCE_COLOR."""
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (
        sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    )


def emit(lines: Iterable[str], styled: bool = False) -> None:
    """Print `lines` to stdout. If they are `styled`, their colour is removed unless it is wanted.

    A reader that closes the pipe early, such as `head`, does not change the exit status.
    """
    if styled and not wants_colour():
        lines = map(click.unstyle, lines)
    try:
        sys.stdout.writelines(f"{line}\n" for line in lines)
        sys.stdout.flush()
    except OSError as error:
        handle_output_error(error)


def handle_output_error(error: OSError) -> None:
    """Discard all further output, and raise unless the error is that a reader closed the pipe."""
    discard_output(sys.stdout)
    if not isinstance(error, BrokenPipeError):
        raise TracefixError(f"cannot write to standard output: {error.strerror}") from error


def warn(message: str) -> None:
    """Print one line to stderr, after the program's name."""
    click.echo(f"tracefix: {printable(message)}", err=True)


def discard_output(stream: TextIO) -> None:
    """Point a failing stream at the null device, so that flushing it at exit cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Yield a progress callback that draws a bar, or None if stderr is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    due = time.monotonic() + _QUIET_SECONDS
    draw: Callable[[int, int], None] | None = None

    with ExitStack() as stack:

        def update(done: int, total: int) -> None:
            nonlocal due, draw
            if time.monotonic() >= due:
                draw = draw or stack.enter_context(_rich_bar(label))
                draw(done, total)
                due = time.monotonic() + _REFRESH_SECONDS

        yield update


@contextmanager
def _rich_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar inside the `with` block, and yield a function that updates it."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    # With a thread to refresh the bar, workers could not be forked, and would start more slowly.
    with Progress(
        label,
        BarColumn(),
        DownloadColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
