"""Printing the diff of `repair --diff` to a file, a pipe or a terminal."""

import os
import stat
import sys
from contextlib import suppress

import click

from tracefix.cli import terminal
from tracefix.display import printable
from tracefix.trace.patterns import lazy_pattern

_COLOURS = {"-": "red", "+": "green", "@": "cyan"}
# What `printable` would escape although no terminal acts on it, and repairs often remove.
_HARMLESS = lazy_pattern(r"[\t\0\ufeff]|\r$")


class DiffPrinter:
    """Prints a diff to stdout.

    A file gets the exact bytes, for `patch`. A terminal gets every invisible character as an
    escape. A pipe may lead to either, so there only lines with control codes are escaped.
    """

    def __init__(self) -> None:
        self._is_file = _stdout_is_file()
        self._is_terminal = sys.stdout.isatty()
        self._has_colour = terminal.wants_colour() and not self._is_file
        self._has_escaped = False

    def write(self, piece: bytes) -> None:
        """Print some whole lines of the diff."""
        if not self._is_file:
            lines = piece.decode(errors="surrogateescape").split("\n")[:-1]
            piece = "".join(f"{self._shown(line)}\n" for line in lines).encode()
        try:
            sys.stdout.buffer.write(piece)
        except OSError as error:
            terminal.handle_output_error(error)

    def finish(self) -> None:
        """Flush the diff, and warn if a pipe did not get it exactly."""
        terminal.emit([])
        if self._has_escaped and not self._is_terminal:
            terminal.warn(
                "control codes in the diff were escaped, so patch cannot apply it. "
                "For the exact bytes, redirect it to a file"
            )

    def _shown(self, line: str) -> str:
        if not line.isprintable() and (
            self._is_terminal or not _HARMLESS.sub("", line).isprintable()
        ):
            line, self._has_escaped = printable(line), True
        if self._has_colour and line[0] in _COLOURS:
            return click.style(line, fg=_COLOURS[line[0]])
        return line


def _stdout_is_file() -> bool:
    with suppress(OSError):  # A stream in memory has no descriptor.
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    return False
