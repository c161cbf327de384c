"""A kernel's thread block clusters: their size, and the ids of a kernel that has only some.

No header key gives the size. The file is in the order of the grid, so the thread blocks of a
cluster that spans y or z are not adjacent:

    grid (4,2,1) in clusters of (2,2,1):    A A B B A A B B
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from tracefix.trace import markers
from tracefix.trace.header import Dims
from tracefix.trace.kernel import Kernel
from tracefix.trace.mbarriers import mbarrier_uses, rank_of
from tracefix.trace.summaries import Shape, Warp

# An mbarrier's address has 8 bits for the rank. Real clusters have at most 16 thread blocks.
_MAX_CLUSTER_BLOCKS = 256


class Block(NamedTuple):
    """The summary of one thread block."""

    first_warp: Warp
    # The offset after its last instruction line.
    end: int
    # It has each of its warps once, and each of those has run to its end.
    is_complete: bool

    @property
    def rank(self) -> int:
        """Its number within its cluster."""
        return self.first_warp.cluster[-1] if self.first_warp.cluster else 0


class ClusterSize(NamedTuple):
    """The number of thread blocks in each cluster, along x, y and z."""

    dims: Dims
    # False if thread blocks that the file lacks could make the clusters larger.
    is_certain: bool

    @property
    def blocks(self) -> int:
        """The number of thread blocks in a cluster."""
        return math.prod(self.dims)

    def cluster_of(self, warp: Warp) -> Hashable:
        """Return a value that is equal for exactly the warps of one cluster."""
        # Before Hopper, every thread block has the cluster id 0,0,0.
        return warp.cluster[:3] if warp.cluster and self.blocks > 1 else warp.block_offset


class ClusterSubset:
    """Some of a kernel's clusters, numbered along x as a grid of their own."""

    def __init__(self, size: ClusterSize, clusters: Iterable[Hashable]) -> None:
        self.size = size
        self._numbers = {cluster: number for number, cluster in enumerate(clusters)}
        self.blocks = len(self._numbers) * size.blocks
        self.grid: Dims = (len(self._numbers) * size.dims[0], size.dims[1], size.dims[2])

    def __contains__(self, warp: Warp) -> bool:
        return self.size.cluster_of(warp) in self._numbers

    def begin_block(self, warp: Warp) -> bytes:
        """Return the lines that open this warp's thread block, with its ids in the new grid."""
        number = self._numbers[self.size.cluster_of(warp)]
        if warp.cluster is None or self.size.blocks == 1:
            return markers.begin_block((number, 0, 0), warp.cluster)
        rank = warp.cluster[-1]
        x, y, z = markers.block_at(rank, self.size.dims)
        block = (number * self.size.dims[0] + x, y, z)
        return markers.begin_block(block, (number, 0, 0, x, y, z, rank))


def blocks_of(kernel: Kernel) -> Iterator[Block]:
    """Scan the kernel, and yield each thread block that has a warp."""
    for _, warps in groupby(kernel.warps(), key=lambda warp: warp.block_offset):
        first, complete = None, 0
        for warp in warps:
            first = first or warp
            complete += _is_complete(warp)
        assert first is not None
        yield Block(first, warp.end, complete == kernel.header.warps_per_block)


def _is_complete(warp: Warp) -> bool:
    is_readable = not (warp.damaged or warp.surplus)
    return is_readable and warp.found >= warp.declared and not warp.lanes & ~warp.exited


def cluster_size(kernel: Kernel) -> ClusterSize:
    """Return the size of a kernel's clusters. The file is read only as far as that takes."""
    if not kernel.header.tracer.has_clusters:
        return ClusterSize((1, 1, 1), True)
    grid, ranks, blocks = kernel.header.grid, 1, 0
    # The sizes that the `cluster cta` lines show, and those that the block ids also imply.
    seen, dims = [1, 1, 1], [1, 1, 1]
    unsettled = {axis for axis in range(3) if grid[axis] > 1}
    first_label = None
    for block in blocks_of(kernel):
        label, block_id = block.first_warp.cluster, block.first_warp.block or (0, 0, 0)
        if label is None or label == first_label:
            unsettled.clear()  # The labels do not describe clusters.
            break
        first_label, ranks, blocks = first_label or label, max(ranks, block.rank + 1), blocks + 1
        for axis in tuple(unsettled):
            cluster, inner = label[axis], label[3 + axis]
            seen[axis] = max(seen[axis], inner + 1)
            dims[axis] = max(seen[axis], _stride(block_id[axis], cluster, inner))
            if cluster or seen[axis] >= grid[axis]:
                unsettled.remove(axis)
        if not unsettled:
            break
    if dims != seen and kernel.body.filled_blocks >= kernel.header.blocks:
        dims = seen  # No thread block is absent, so a block id is wrong. It is only a label.
    x, y, z = dims if ranks <= math.prod(dims) else (ranks, 1, 1)
    if x * y * z > _MAX_CLUSTER_BLOCKS:
        return ClusterSize((1, 1, 1), False)
    return ClusterSize((x, y, z), not unsettled or blocks >= kernel.header.blocks)


def _stride(block: int, cluster: int, inner: int) -> int:
    """Return the cluster size along one axis that a thread block's ids imply, or else 1."""
    return (block - inner) // cluster if cluster and (block - inner) % cluster == 0 else 1


def may_use_absent_blocks(kernel: Kernel, size: ClusterSize) -> bool:
    """Return whether the lines suggest that the clusters are larger than the file's ids show."""
    if size.is_certain or "SYNCS" not in (opcodes := kernel.base_opcodes()):
        return False
    # Thread blocks must pass a cluster barrier before they use each other's mbarriers.
    if "UCGABAR_WAIT" in opcodes or (uses := mbarrier_uses(kernel)) is None:
        return True
    has_absent_rank = any(rank_of(address) >= size.blocks for address in uses.arrived)
    return has_absent_rank or not uses.awaited_first <= uses.arrived


def complete_clusters(kernel: Kernel, size: ClusterSize) -> Iterator[Hashable]:
    """Yield each cluster as soon as all of its thread blocks have been found to be complete."""
    all_ranks = set(range(size.blocks))
    open_clusters: dict[Hashable, set[int]] = {}
    for block in blocks_of(kernel):
        if block.is_complete:
            cluster = size.cluster_of(block.first_warp)
            ranks = open_clusters.setdefault(cluster, set())
            ranks.add(block.rank if size.blocks > 1 else 0)
            if ranks == all_ranks:
                del open_clusters[cluster]
                yield cluster


def has_dependent_warps(kernel: Kernel) -> bool:
    """Return whether a warp can wait for ever if another warp of the kernel is truncated.

    That takes an mbarrier or a barrier with a thread count. Other barriers do not count the warps
    that have ended.
    """
    return kernel.layout.hopper and bool(kernel.shapes(_waits_for_count))


def _waits_for_count(shape: Shape) -> bool:
    has_count = shape.immediates[1] or shape.destinations or shape.sources
    return shape.active and (shape.base == "SYNCS" or (shape.base == "BAR" and bool(has_count)))
