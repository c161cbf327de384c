"""The tracer's statistics file, which is the only record of how long a raw kernel should be.

It has one row for each launch, with the raw file's name, the kernel's name, the grid and its number
of blocks, the block and its number of threads, and two instruction counts:

    kernel-1.trace, _Z6vecAddPdS_S_i, 98, 1, 1, 98, 1024, 1, 1, 1024, 50066,50066

The tracer adds the counts and the newline only when the kernel has ended.
"""

import os
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from tracefix.trace import limits, names
from tracefix.trace.containers.plain import PlainStream
from tracefix.trace.containers.stream import complete_lines
from tracefix.trace.files import BOM, PathLike, as_text, first_bytes, open_regular
from tracefix.trace.patterns import lazy_pattern

# A spreadsheet may have saved the file again, with other separators, quotes and line ends.
_SEPARATOR = rb'"? *[,;\t] *"?'
_SIZE = _SEPARATOR + rb"(\d{1,20})"
_ROWS = lazy_pattern(rb"kernel-[^\r\n]*[\r\n]?")
_NAME = lazy_pattern(rb"(kernel-\d{1,18}(?:-ctx_0x[0-9a-f]{1,16})?)\.trace")
# The end of a finished row: eight sizes and two counts. Group 1 is the number of raw lines.
_COUNTS = lazy_pattern(
    rb'(?:%b\d{1,20}){8}%b-?\d{1,20}%b(-?\d{1,20})[\s,;"]*[\r\n]' % ((_SEPARATOR,) * 3)
)
# The file's suffix, the kernel's name, the grid, its number of blocks, and the block.
_LAUNCH = lazy_pattern(
    rb"kernel-[\w-]+(%b)%b([\w$.]+)%b"
    % (names.RAW_SUFFIX_PATTERN.encode(), _SEPARATOR, _SIZE * 7 + _SEPARATOR)
)
# `_COUNTS` is looked for only this far from the end of a line, because names can be very long.
_MAX_COUNTS_BYTES = 256


class TracerLaunch(NamedTuple):
    """What a row says about a launch, besides its instruction count."""

    # One of `names.RAW_SUFFIXES`.
    raw_suffix: str
    # The mangled name.
    name: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]


class TracerStatsRow(NamedTuple):
    """One launch's row in the statistics file."""

    # The number of raw instruction lines, modulo 2**32. None if the row was never finished.
    lines: int | None
    # None if those columns cannot be read.
    launch: TracerLaunch | None = None

    def agrees(self, lines: int) -> bool:
        """Return whether the row counts this many lines. The tracer's counter has 32 bits."""
        return self.lines == lines % 2**32

    def lines_lost(self, lines: int) -> int:
        """Return how many more lines the row counts than `lines`, or 0 if it counts no more.

        The row of a launch that was not traced counts 0 lines, which is no evidence of loss.
        """
        lost = ((self.lines or 0) - lines) % 2**32
        return lost if self.lines and lost < 2**31 else 0


def read_rows(path: PathLike) -> dict[str, TracerStatsRow]:
    """Return a statistics file's rows by kernel stem. An unreadable file has none."""
    try:
        with PlainStream(open_regular(path)) as text:
            return parse_rows(text.read(0, limits.STATS_BYTES))
    except OSError:
        return {}


def row_beside(kernel_path: str) -> TracerStatsRow | None:
    """Return a kernel's row in the statistics file of its folder and CUDA context, if it has one.

    The folder is not listed, and the latest rows are kept, since a program may ask for each of
    a folder's thousands of kernels in turn.
    """
    folder, name = os.path.split(os.path.abspath(kernel_path))
    path = os.path.join(folder, names.stats_name(names.context(name)))
    try:
        status = os.stat(path)
    except OSError:
        return None
    return _rows_of_version(path, status.st_ctime_ns, status.st_size).get(names.stem(name))


@lru_cache(maxsize=8)
def _rows_of_version(path: str, *_version: int) -> dict[str, TracerStatsRow]:
    return read_rows(path)


def parse_rows(chunks: Iterable[bytes]) -> dict[str, TracerStatsRow]:
    """Return the rows in the text of a statistics file, by kernel stem."""
    rows: dict[str, TracerStatsRow] = {}
    for piece in complete_lines(chunks):
        for line in _ROWS.findall(piece):
            if len(rows) >= limits.STATS_ROWS:
                return rows
            # Unfinished rows have no newline, so several may share a line.
            stems = [stem.decode() for stem in _NAME.findall(line)]
            rows.update(dict.fromkeys(stems, TracerStatsRow(None)))
            if stems:
                counts = _COUNTS.search(line, max(len(line) - _MAX_COUNTS_BYTES, 0))
                launch = _LAUNCH.match(line) if len(stems) == 1 else None
                rows[stems[-1]] = TracerStatsRow(
                    int(counts[1]) % 2**32 if counts else None,
                    launch and _launch(*launch.groups()),
                )
    return rows


# A folder launches the same kernels again and again, and their names can be long.
@lru_cache(maxsize=1024)
def _launch(raw_suffix: bytes, name: bytes, *sizes: bytes) -> TracerLaunch:
    x, y, z, _, width, height, depth = map(int, sizes)
    return TracerLaunch(raw_suffix.decode(), as_text(name), (x, y, z), (width, height, depth))


def has_title_row(path: str) -> bool:
    """Return whether a statistics file starts with the tracer's title row.

    Each run writes one only into the file of its first CUDA context.
    """
    return first_bytes(path).removeprefix(BOM).lower().startswith((b"kernel id,", b"kernel id;"))


def is_from_tracer(path: str) -> bool:
    """Return whether the tracer wrote this statistics file.

    Other programs, and `tracefix stats --format csv`, write files named `stats.csv` too.
    """
    return has_title_row(path) or first_bytes(path).startswith(b"kernel-")
