"""The tracer's statistics file: a raw kernel's only outside witness."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from tracefix.trace import limits
from tracefix.trace.containers.plain import PlainStream
from tracefix.trace.containers.stream import complete_lines
from tracefix.trace.files import as_text, first_bytes, open_regular
from tracefix.trace.header import BOM

# A spreadsheet may have saved the file again, with other separators, quotes and line ends.
_SEPARATOR = rb'"? *[,;\t] *"?'
_SIZE = _SEPARATOR + rb"(\d{1,20})"
_ROWS = re.compile(rb"kernel-[^\r\n]*[\r\n]?")
_NAME = re.compile(rb"(kernel-\d{1,18}(?:-ctx_0x[0-9a-f]{1,16})?)\.trace")
_COUNTS = re.compile(
    rb'(?:%b\d{1,20}){8}%b-?\d{1,20}%b(-?\d{1,20})[\s,;"]*[\r\n]' % ((_SEPARATOR,) * 3)
)
# The file's suffix, the kernel's name, the grid, its number of blocks, and the block.
_LAUNCH = re.compile(
    rb"kernel-[\w-]+\.trace(\.xz)?%b([\w$.]+)%b" % (_SEPARATOR, _SIZE * 7 + _SEPARATOR)
)


class TracerLaunch(NamedTuple):
    """What a row says of a kernel besides its instruction count."""

    is_xz: bool
    name: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]


class TracerStatsRow(NamedTuple):
    """`lines` counts raw instruction lines, modulo 2**32. It is None in an unfinished row."""

    lines: int | None
    launch: TracerLaunch | None = None

    def agrees(self, lines: int) -> bool:
        return self.lines == lines % 2**32

    def lines_lost(self, lines: int) -> int:
        """How many more the tracer wrote. Untraced kernels have 0, which says nothing."""
        lost = ((self.lines or 0) - lines) % 2**32
        return lost if self.lines and lost < 2**31 else 0


def read_rows(path: str | os.PathLike[str]) -> dict[str, TracerStatsRow]:
    """By the stem of the kernel's name. A file that cannot be read is no witness."""
    try:
        with PlainStream(open_regular(path)) as text:
            return parse_rows(text.read(0, limits.STATS_BYTES))
    except OSError:
        return {}


def parse_rows(chunks: Iterable[bytes]) -> dict[str, TracerStatsRow]:
    rows: dict[str, TracerStatsRow] = {}
    for piece in complete_lines(chunks):
        for line in _ROWS.findall(piece):
            if len(rows) >= limits.STATS_ROWS:
                return rows
            # Unfinished rows have no newline, so several may share a line.
            stems = [stem.decode() for stem in _NAME.findall(line)]
            rows.update(dict.fromkeys(stems, TracerStatsRow(None)))
            if stems:
                counts = _COUNTS.search(line, max(len(line) - 256, 0))
                launch = _LAUNCH.match(line) if len(stems) == 1 else None
                rows[stems[-1]] = TracerStatsRow(
                    int(counts[1]) % 2**32 if counts else None,
                    launch and _launch(*launch.groups()),
                )
    return rows


# A folder launches the same kernels again and again, and their names can be long.
@lru_cache(maxsize=1024)
def _launch(xz_suffix: bytes | None, name: bytes, *sizes: bytes) -> TracerLaunch:
    x, y, z, _, width, height, depth = map(int, sizes)
    return TracerLaunch(bool(xz_suffix), as_text(name), (x, y, z), (width, height, depth))


def has_title_row(path: str) -> bool:
    """Each run writes a title row only into the statistics file of its first CUDA context."""
    return first_bytes(path).removeprefix(BOM).lower().startswith((b"kernel id,", b"kernel id;"))


def is_from_tracer(path: str) -> bool:
    """Other programs, and `tracefix stats --format csv`, write files named `stats.csv` too."""
    return has_title_row(path) or first_bytes(path).startswith(b"kernel-")
