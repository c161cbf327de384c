"""Writing runs of lines in the unified format of `diff -u`."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from tracefix.repair.changed_lines import ADDED, KEPT, REMOVED, Run, split_lines

NO_FILE = "/dev/null"
_CONTEXT_LINES = 3
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


class _Shown(NamedTuple):
    """A run that is printed."""

    # The numbers of old and new lines that come before its hunk.
    hunk: tuple[int, int]
    run: Run


def unified_diff(
    old_path: str, new_path: str, make_runs: Callable[[], Iterable[Run]]
) -> Iterator[bytes]:
    """Yield the diff of one file in pieces of whole lines. Yield nothing if no line changes.

    A hunk starts with its length, and may be as long as the file. So the runs are made twice: one
    reading measures each hunk, and the other follows it and prints.
    """
    measured = groupby(_shown_runs(make_runs()), attrgetter("hunk"))
    printed = groupby(_shown_runs(make_runs()), attrgetter("hunk"))
    file_heading = b"--- %s\n+++ %s\n" % (_quoted(old_path), _quoted(new_path))
    for (old_before, new_before), hunk in measured:
        counts = dict.fromkeys((KEPT, REMOVED, ADDED), 0)
        for _, run in hunk:
            counts[run.sign] += _count_lines(run.text)
        old_range = _range(old_before, counts[KEPT] + counts[REMOVED])
        new_range = _range(new_before, counts[KEPT] + counts[ADDED])
        yield file_heading + b"@@ -%s +%s @@\n" % (old_range, new_range)
        file_heading = b""
        for _, (sign, text) in next(printed)[1]:
            lines = sign + text.removesuffix(b"\n").replace(b"\n", b"\n" + sign)
            yield lines + (b"\n" if text.endswith(b"\n") else _NO_NEWLINE)


def _shown_runs(runs: Iterable[Run]) -> Iterator[_Shown]:
    """Yield the changed runs, and the lines of context around them."""
    old_lines = new_lines = 0
    # None between hunks.
    hunk: tuple[int, int] | None = None
    # The latest kept lines that have not been shown.
    kept: list[bytes] = []
    for run in runs:
        count = _count_lines(run.text)
        if run.sign == KEPT:
            kept += split_lines(run.text) if hunk else _last_lines(run.text)
            if hunk and len(kept) > 2 * _CONTEXT_LINES:
                yield from _context(hunk, kept[:_CONTEXT_LINES])
                hunk = None
            if not hunk:
                del kept[:-_CONTEXT_LINES]
        else:
            hunk = hunk or (old_lines - len(kept), new_lines - len(kept))
            yield from _context(hunk, kept)
            yield _Shown(hunk, run)
            kept = []
        old_lines += 0 if run.sign == ADDED else count
        new_lines += 0 if run.sign == REMOVED else count
    if hunk:
        yield from _context(hunk, kept[:_CONTEXT_LINES])


def _context(hunk: tuple[int, int], lines: list[bytes]) -> list[_Shown]:
    return [_Shown(hunk, Run(KEPT, line)) for line in lines]


def _last_lines(text: bytes) -> list[bytes]:
    """Return at least the lines that a following hunk needs, without splitting all the others."""
    return split_lines(b"\n".join(text.rsplit(b"\n", _CONTEXT_LINES + 1)[-_CONTEXT_LINES - 1 :]))


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + (not text.endswith(b"\n"))


def _range(lines_before: int, count: int) -> bytes:
    """Return one side of a hunk's heading. An empty range is named by the line before it."""
    return b"%d,%d" % (lines_before + 1 if count else lines_before, count)


def _quoted(path: str) -> bytes:
    """Return a path as `patch` reads it: as a C string if it has a space or an unusual byte."""
    name = os.fsencode(path)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % ord(match[0]), name)
    return name if escaped == name and b" " not in name else b'"%s"' % escaped
