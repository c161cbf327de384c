"""Making a smaller kernel from part of a kernel's text."""

from collections.abc import Iterator
from itertools import count, islice, takewhile

from tracefix.trace import markers
from tracefix.trace.clusters import (
    ClusterSize,
    ClusterSubset,
    blocks_of,
    cluster_size,
    complete_clusters,
    may_use_absent_blocks,
)
from tracefix.trace.containers.stream import EncodeError
from tracefix.trace.kernel import Kernel
from tracefix.trace.scan import Scan
from tracefix.trace.summaries import Warp

_CONTEXT_LINES = 8
_CLUSTER_FIELDS = 7


def first_clusters(kernel: Kernel, blocks: int) -> tuple[int, Iterator[bytes]]:
    """Return a number of thread blocks, and a kernel with only the first so many.

    The number is `blocks`, rounded up to complete clusters.
    """
    size = cluster_size(kernel)
    if may_use_absent_blocks(kernel, size):
        raise EncodeError("none of its thread block clusters is known to be complete")
    if size.blocks == 1:
        return blocks, _first_blocks(kernel, blocks)
    wanted = -(-blocks // size.blocks)
    clusters = ClusterSubset(size, islice(complete_clusters(kernel, size), wanted))
    if clusters.blocks < blocks:
        raise EncodeError("too few of its thread block clusters are complete")
    return clusters.blocks, _only(kernel, clusters)


def cluster_alone(kernel: Kernel, warp: Warp, size: ClusterSize) -> Iterator[bytes]:
    """Yield a kernel with only the cluster of this warp."""
    return _only(kernel, ClusterSubset(size, [size.cluster_of(warp)]))


def _only(kernel: Kernel, clusters: ClusterSubset) -> Iterator[bytes]:
    yield kernel.header.as_start_of_kernel({"grid dim": "({},{},{})".format(*clusters.grid)})
    kept = (block for block in blocks_of(kernel) if block.first_warp in clusters)
    for block in islice(kept, clusters.blocks):
        yield clusters.begin_block(block.first_warp) + b"\n"
        yield from kernel.text.read(block.first_warp.offset, block.end)
        yield markers.END_BLOCK


def _first_blocks(kernel: Kernel, blocks: int) -> Iterator[bytes]:
    """Yield a kernel with only the first thread blocks. The rest of the file is not read."""
    yield kernel.header.with_values({"grid dim": f"({blocks},1,1)"})
    numbers, blocks_left = count(), blocks
    for _, piece in kernel.text.line_chunks(len(kernel.header.text)):
        for end in markers.END_BLOCK_LINE.finditer(piece):
            blocks_left -= 1
            if not blocks_left:
                piece = piece[: end.end()]
                break
        # The ids must be those of the new grid.
        yield markers.BLOCK_ID_LINE.sub(
            lambda match: b"%b%d,0,0" % (match[1], next(numbers)), piece
        )
        if not blocks_left:
            return


def block_alone(kernel: Kernel, warp: Warp) -> Iterator[bytes]:
    """Yield a kernel with only the thread block of this warp."""
    start = warp.block_offset
    scan = Scan(kernel.header, kernel.layout, line=0, offset=start, every_warp=True)
    warps = list(
        takewhile(lambda other: other.block_offset == start, scan.to_end(kernel.text.chunks(start)))
    )
    yield _start_of_only_block(kernel, warp, {}) + b"\n"
    yield from kernel.text.read(warps[0].offset, warps[-1].end)
    yield markers.END_BLOCK


def warp_alone(kernel: Kernel, warp: Warp) -> Iterator[bytes]:
    """Yield a kernel with only this warp."""
    yield _start_of_only_warp(kernel, warp, warp.declared)
    yield from kernel.text.read(warp.start, warp.end)
    yield markers.END_BLOCK


def lines_around(kernel: Kernel, warp: Warp, line: int) -> Iterator[bytes]:
    """Yield a kernel with only the lines of a warp that are near one line, an EXIT or its end."""
    centres = sorted({line, warp.last_line, *(exit_line.line for exit_line in warp.exits)})
    kept: dict[int, bytes] = {}
    for centre in centres:
        for instruction in kernel.instructions(warp, from_line=centre - _CONTEXT_LINES):
            number = instruction.place.line or 0
            if number > centre + _CONTEXT_LINES:
                break
            kept[number] = instruction.text
    # A wrong `insts` stays wrong by the same amount, since it may be the fault to reproduce.
    yield _start_of_only_warp(kernel, warp, max(len(kept) + warp.declared - warp.found, 0))
    yield from kept.values()
    yield markers.END_BLOCK


def _start_of_only_block(kernel: Kernel, warp: Warp, values: dict[str, str]) -> bytes:
    header = kernel.header.as_start_of_kernel({"grid dim": "(1,1,1)", **values})
    return header + markers.begin_block((0, 0, 0), (0,) * _CLUSTER_FIELDS if warp.cluster else None)


def _start_of_only_warp(kernel: Kernel, warp: Warp, declared: int) -> bytes:
    values = {"block dim": f"({warp.lanes.bit_count()},1,1)"}
    return _start_of_only_block(kernel, warp, values) + markers.begin_warp(0, declared)
