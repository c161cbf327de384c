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

END_BLOCK = b"\n#END_TB\n"

# These patterns find lines in text that has many. A match includes the newline.
END_BLOCK_LINE = re.compile(rb"(?m)^[ \t]*#END_TB.*\n")
CLUSTER_LINE = re.compile(rb"(?m)^cluster .*\n")
# A line that starts with #, other than #BEGIN_TB and #END_TB.
COMMENT_LINE = re.compile(rb"(?m)^[ \t]*#(?!(?:BEGIN|END)_TB(?:[ \t]|$)).*\n")
# A line of only spaces and tabs. An empty line does not match.
BLANKS_LINE = re.compile(rb"(?m)^[ \t]+\n")
# A `thread block` line without its line end. Group 1 is the text before the id.
BLOCK_ID_LINE = re.compile(rb"(?m)^([ \t]*thread[ \t]+block[ \t]+=[ \t]*)[\d, ]+")

# Any one marker line. It has a `delimiter`, or else a `key`, a `subkey` and `numbers`. In
# "cluster id = 1,0,0" those are "cluster", "id" and " 1,0,0". The subkey of "warp = 3" is empty.
_MARKER_LINE = re.compile(
    rb"[ \t]*(?:(?P<delimiter>#BEGIN_TB|#END_TB)\b.*"
    rb"|(?P<key>thread|cluster|warp|insts)\s+(?P<subkey>\w*)\s*=(?P<numbers>[\d, \t]{1,99})\r?)\n?"
)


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


def split_at_markers(lines: bytes) -> Iterator[bytes | re.Match[bytes]]:
    """Yield each marker line as a match of `_MARKER_LINE`, and the text around them as bytes."""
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
            yield marker
            yielded_to = line_end
        if 0 <= next_equals < line_end:
            next_equals = lines.find(b"=", line_end)
        if 0 <= next_hash < line_end:
            next_hash = lines.find(b"#", line_end)
    yield lines[yielded_to:]
