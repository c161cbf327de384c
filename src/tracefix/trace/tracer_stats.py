"""The tracer's statistics file: a raw kernel's only outside witness."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from tracefix.trace import limits
from tracefix.trace.files import open_regular
from tracefix.trace.text import PlainText, whole_lines

_ROWS = re.compile(rb"kernel-[^\n]*\n?")
_NAME = re.compile(rb"(kernel-\d{1,18}(?:-ctx_0x[0-9a-f]{1,16})?)\.trace")
_COUNTS = re.compile(rb"(?:[,;] *\d{1,20}){8}[,;] *-?\d{1,20}[,;] *(-?\d{1,20})[\s,;]*\n")


class Row(NamedTuple):
    """`lines` counts raw instruction lines, modulo 2**32. It is None in an unfinished row."""

    lines: int | None

    def agrees(self, lines: int) -> bool:
        return self.lines == lines % 2**32

    def lines_lost(self, lines: int) -> int:
        """How many more the tracer wrote. Untraced kernels have 0, which says nothing."""
        lost = ((self.lines or 0) - lines) % 2**32
        return lost if self.lines and lost < 2**31 else 0


def read_rows(path: str | os.PathLike[str]) -> dict[str, Row]:
    """By the stem of the kernel's name. A file that cannot be read is no witness."""
    try:
        with PlainText(open_regular(path)) as text:
            return parse_rows(text.read(0, limits.STATS_BYTES))
    except OSError:
        return {}


def parse_rows(chunks: Iterable[bytes]) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for piece in whole_lines(chunks):
        for line in _ROWS.findall(piece):
            if len(rows) >= limits.STATS_ROWS:
                return rows
            # Unfinished rows have no newline, so several may share a line.
            stems = [stem.decode() for stem in _NAME.findall(line)]
            rows.update(dict.fromkeys(stems, Row(None)))
            if stems and (counts := _COUNTS.search(line, max(len(line) - 256, 0))):
                rows[stems[-1]] = Row(int(counts[1]) % 2**32)
    return rows
