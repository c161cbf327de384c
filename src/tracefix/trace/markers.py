"""The text between instruction lines, as upstream's post-processor lays it out."""

from collections.abc import Sequence

END_BLOCK = b"\n#END_TB\n"


def begin_block(block: Sequence[int], cluster: Sequence[int] | None = None) -> bytes:
    text = b"\n#BEGIN_TB\n\nthread block = %d,%d,%d\n" % tuple(block)
    if cluster is not None:
        text += b"cluster id = %d,%d,%d\ncluster cta = %d,%d,%d\ncluster rank = %d\n" % tuple(
            cluster
        )
    return text


def count_line(count: int) -> bytes:
    return b"insts = %d\n" % count


def begin_warp(warp: int, count: int) -> bytes:
    return b"\nwarp = %d\n" % warp + count_line(count)


def block_at(position: int, grid: Sequence[int]) -> tuple[int, int, int]:
    """The id of the block at that position of the grid."""
    return position % grid[0], position // grid[0] % grid[1], position // grid[0] // grid[1]
