"""Writing and recognising marker lines, which divide a grouped kernel into blocks and warps.

Upstream's post-processor lays them out as follows, and so do the functions here:

    #BEGIN_TB

    thread block = 0,0,0
    cluster id = 0,0,0          (the three cluster lines are written only by release 2.0)
    cluster cta = 0,0,0
    cluster rank = 0

    warp = 0
    insts = 2
    (two instruction lines)

    #END_TB

The scanner in `native/` parses the same lines, and is the one that validates them.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracefix.trace.patterns import lazy_pattern

END_BLOCK = b"\n#END_TB\n"

# These patterns find lines in text that has many. A match includes the newline.
END_BLOCK_LINE = lazy_pattern(rb"(?m)^[ \t\v\f]*#END_TB.*\n")
CLUSTER_LINE = lazy_pattern(rb"(?m)^[ \t\v\f]*cluster[ \t\v\f].*\n")
# A line that starts with #, other than #BEGIN_TB and #END_TB.
COMMENT_LINE = lazy_pattern(rb"(?m)^[ \t\v\f]*#(?!(?:BEGIN|END)_TB\s).*\n")
# A line of only blanks. An empty line does not match.
BLANKS_LINE = lazy_pattern(rb"(?m)^[ \t\v\f]+\n")
# The blanks before a `warp`, `insts` or `cluster` line.
MARKER_INDENT = lazy_pattern(rb"(?m)^[ \t\v\f]+(?=(?:warp|insts|cluster)\s)")
# A `thread block` line and its repeats, without the last line end. Group 1 is the text before the
# first id.
BLOCK_ID_LINE = lazy_pattern(
    rb"(?m)^([ \t\v\f]*thread\s+block\s+=[ \t]*)[^\r\n]*(?:\s+thread\s+block\s+=[^\r\n]*)*"
)

# Any one marker line. It has a `delimiter`, or else a `key` and perhaps `numbers`.
_MARKER_LINE = lazy_pattern(
    rb"(?s)\s*+(?:(?P<delimiter>#BEGIN_TB|#END_TB)(?!\S)"
    rb"|(?P<key>thread\s+block|cluster\s+(?:id|cta|rank)|warp|insts)\s+=\s*+\(?"
    rb"(?P<numbers>\s*\+?\d{1,20}(?:,\s*\+?\d{1,20}){0,2})?).*"
)
_NUMBERS_BY_KEY = {b"thread block": 3, b"cluster id": 3, b"cluster cta": 3}


class Marker(NamedTuple):
    """A marker line."""

    # Such as "#END_TB", "warp" or "cluster id".
    key: bytes
    # One or three, as the key needs. Those that cannot be read are 0.
    numbers: list[int]
    # The line's length, with its line end.
    size: int


def begin_block(block: Sequence[int], cluster: Sequence[int] | None = None) -> bytes:
    """Return the lines that open a thread block, starting with an empty line.

    `cluster` has seven numbers: the cluster's id, the block's id in the cluster, and its rank.
    """
    text = b"\n#BEGIN_TB\n\nthread block = %d,%d,%d\n" % tuple(block)
    if cluster is not None:
        cluster_lines = b"cluster id = %d,%d,%d\ncluster cta = %d,%d,%d\ncluster rank = %d\n"
        text += cluster_lines % tuple(cluster)
    return text


def count_line(count: int) -> bytes:
    """Return the `insts` line of a warp with `count` instructions."""
    return b"insts = %d\n" % count


def begin_warp(warp: int, count: int) -> bytes:
    """Return the lines that open a warp with `count` instructions, starting with an empty line."""
    return b"\nwarp = %d\n" % warp + count_line(count)


def block_at(position: int, grid: Sequence[int]) -> tuple[int, int, int]:
    """Return the id of the thread block at that position in the grid, where x varies fastest."""
    return position % grid[0], position // grid[0] % grid[1], position // grid[0] // grid[1]


def _marker_of(match: re.Match[bytes]) -> Marker:
    key = match["delimiter"] or b" ".join(match["key"].split())
    numbers = [*map(int, (match["numbers"] or b"0").split(b",")), 0, 0]
    return Marker(key, numbers[: _NUMBERS_BY_KEY.get(key, 1)], match.end() - match.start())


def split_at_markers(lines: bytes) -> Iterator[bytes | Marker]:
    """Yield each marker line as a `Marker`, and the text around them as bytes."""
    # Every marker has a = or a #, and finding those is much faster than searching for the pattern.
    next_equals, next_hash = lines.find(b"="), lines.find(b"#")
    yielded_to = 0
    while next_equals >= 0 or next_hash >= 0:
        equals_is_first = next_hash < 0 or 0 <= next_equals < next_hash
        found_at = next_equals if equals_is_first else next_hash
        line_start = lines.rfind(b"\n", 0, found_at) + 1
        newline = lines.find(b"\n", found_at)
        line_end = newline + 1 if newline >= 0 else len(lines)
        if marker := _MARKER_LINE.fullmatch(lines, line_start, line_end):
            yield lines[yielded_to:line_start]
            yield _marker_of(marker)
            yielded_to = line_end
        if 0 <= next_equals < line_end:
            next_equals = lines.find(b"=", line_end)
        if 0 <= next_hash < line_end:
            next_hash = lines.find(b"#", line_end)
    yield lines[yielded_to:]
