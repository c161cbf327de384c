"""Finding which lines a repair keeps, removes and adds, without holding a text in memory.

The edits say where two texts differ, so only the inside of an edit is ever searched.
"""

import io
from collections.abc import Iterable, Iterator
from itertools import starmap
from operator import eq
from typing import NamedTuple

from tracefix.repair.edits import DerivedStream
from tracefix.trace import limits
from tracefix.trace.containers.stream import ByteStream
from tracefix.trace.edit import Edit

# What a unified diff puts before a line.
KEPT, REMOVED, ADDED = b" ", b"-", b"+"
MAX_LINE_BYTES = limits.LINE
# How far to look for a line that has moved, beyond what the texts' lengths account for.
_MIN_SEARCHED_LINES = 8
_MAX_SEARCHED_LINES = 1024


class Run(NamedTuple):
    """Consecutive lines that are all kept, removed or added. Only a text's last has no newline."""

    sign: bytes
    text: bytes


class LongLineError(Exception):
    """A line is longer than `MAX_LINE_BYTES`."""


def runs_of_repair(text: DerivedStream) -> Iterator[Run]:
    """Yield the runs that lead from the file on disk to `text`, through every pass."""
    runs = _as_whole_lines(_edited_pieces(text.source, text.edits()))
    if isinstance(text.source, DerivedStream):
        return _combined(runs_of_repair(text.source), runs)
    return runs


def runs_between(old_text: bytes, new_text: bytes) -> Iterator[Run]:
    """Yield the runs that lead from one text to another.

    This takes linear time, where difflib is quadratic on the repeated lines of a loop. The result
    is always correct, but not always the shortest.
    """
    old, new = split_lines(old_text), split_lines(new_text)
    old_at = new_at = 0
    while old_at < len(old) and new_at < len(new):
        if old[old_at] == new[new_at]:
            yield Run(KEPT, old[old_at])
            old_at, new_at = old_at + 1, new_at + 1
            continue
        surplus = (len(old) - old_at) - (len(new) - new_at)
        removed = _distance(new[new_at], old, old_at, surplus)
        added = _distance(old[old_at], new, new_at, -surplus)
        if removed and added:
            removed, added = (removed, 0) if removed <= added else (0, added)
        # Warps have the same lines, so one that was changed in place may well occur nearby too.
        shift = removed or added
        in_place = zip(old[old_at : old_at + shift], new[new_at : new_at + shift], strict=False)
        if not shift or (not surplus and any(starmap(eq, in_place))):
            removed = added = 1
        yield from (Run(REMOVED, line) for line in old[old_at : old_at + removed])
        yield from (Run(ADDED, line) for line in new[new_at : new_at + added])
        old_at, new_at = old_at + removed, new_at + added
    yield from (Run(REMOVED, line) for line in old[old_at:])
    yield from (Run(ADDED, line) for line in new[new_at:])


def split_lines(text: bytes) -> list[bytes]:
    """Return the lines with their ends. As for `patch`, a CR alone does not end a line."""
    return io.BytesIO(text).readlines()


def _distance(line: bytes, lines: list[bytes], start: int, surplus: int) -> int:
    """Return how many lines after `start` a line occurs, or 0 if it is not near."""
    searched = min(max(surplus, 0) + _MIN_SEARCHED_LINES, _MAX_SEARCHED_LINES)
    nearby = lines[start : start + searched]
    return nearby.index(line) if line in nearby else 0


def _edited_pieces(source: ByteStream, edits: Iterable[Edit]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each piece of one pass with its sign. A piece may start or end inside a line."""

    def read(sign: bytes, start: int, end: int | None) -> Iterator[tuple[bytes, bytes]]:
        # The text of a truncated container is what can be read of it.
        pieces = () if start == end else source.until_error(source.read(start, end))
        return ((sign, piece) for piece in pieces)

    position = 0
    for edit in edits:
        yield from read(KEPT, position, edit.start)
        yield from read(REMOVED, edit.start, edit.end)
        yield ADDED, edit.text
        if edit.end is None:
            return
        position = edit.end
    yield from read(KEPT, position, None)


def _as_whole_lines(pieces: Iterable[tuple[bytes, bytes]]) -> Iterator[Run]:
    """Widen each edit to whole lines, and yield the runs in it and around it."""
    # Both versions of the text since the last place at which both had a line end.
    old = new = b""
    for sign, piece in pieces:
        if sign == ADDED:
            new += piece
            if all(text.endswith(b"\n") for text in (old, new) if text):
                yield from runs_between(old, new)
                old = new = b""
        elif sign == REMOVED:
            old += piece
        elif end := piece.rfind(b"\n") + 1:
            start = piece.find(b"\n") + 1 if old or new else 0
            yield from runs_between(old + piece[:start], new + piece[:start])
            if start < end:
                yield Run(KEPT, piece[start:end])
            old = new = piece[end:]
        else:
            old, new = old + piece, new + piece
        if len(old) > MAX_LINE_BYTES:
            if not (end := old.rfind(b"\n") + 1):
                raise LongLineError
            yield Run(REMOVED, old[:end])
            old = old[end:]
    yield from runs_between(old, new)


def _combined(earlier: Iterator[Run], later: Iterator[Run]) -> Iterator[Run]:
    """Yield the runs of two passes as those of one. The later pass reads the earlier's result."""
    # The sign of the current earlier run, and how many of its bytes the later pass has yet to read.
    earlier_sign, unread = KEPT, 0
    for sign, text in later:
        if sign == ADDED:
            yield Run(sign, text)
            continue
        start = 0
        while start < len(text):
            while not unread:
                run = next(earlier)
                if run.sign == REMOVED:
                    yield run
                else:
                    earlier_sign, unread = run.sign, len(run.text)
            piece = text[start : start + unread]
            start, unread = start + len(piece), unread - len(piece)
            if sign == KEPT:
                yield Run(earlier_sign, piece)
            elif earlier_sign == KEPT:
                yield Run(REMOVED, piece)
    yield from earlier
