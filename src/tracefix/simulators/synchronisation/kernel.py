"""Checking the synchronisation of a whole kernel, one cluster at a time."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from tracefix.simulators.synchronisation.faults import Fault, find_fault
from tracefix.trace.clusters import cluster_size
from tracefix.trace.events import (
    BlockEvents,
    ClusterOrderError,
    decode_events,
    group_clusters,
    place_of,
    scan_blocks,
)
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, Shape, decode_shape

_BARRIERS = 16
_MBARRIER_OPCODES = ("SYNCS", "ARRIVES", "STAS")
_MAX_REMEMBERED_CLUSTERS = 4096

# By a digest of the cluster's events. Most clusters of a kernel, and most launches, are alike.
_known_faults: dict[bytes, Fault | None] = {}


class KernelFault(NamedTuple):
    """The first of a kernel's faults of one kind, and the number of clusters that have one."""

    fault: Fault
    place: Place
    clusters: int


def find_faults(kernel: Kernel) -> list[KernelFault]:
    """Return the synchronisation faults of a complete kernel without syntax errors.

    The kernel is read a second time, but only if its shapes show that it could have a fault.
    Raises `TooManyEventsError` if its open clusters do not fit in the limit.
    """
    shapes = list(filter(None, map(_synchronising_shape, kernel.body.shapes)))
    if not shapes or any(map(_stops_the_release, shapes)):
        return []
    # The release skips every BAR in cuBLAS's kernels, which it recognises by their names.
    with_barriers = "nvjet" not in kernel.header.name
    if any(shape.base != "BAR" for shape in shapes):
        try:
            return _faults_of_clusters(kernel, with_barriers, cluster_size(kernel).blocks)
        except ClusterOrderError:
            return _faults_of_clusters(kernel, with_barriers, None)
    if with_barriers and not _is_one_plain_barrier(shapes):
        # Without mbarriers the blocks are independent, whatever their cluster ids.
        return _faults(kernel, ([block] for block in scan_blocks(kernel, True)), True)
    return []


def has_tma_loads(kernel: Kernel) -> bool:
    """Return whether a kernel has a line for a TMA load, even one without an active lane."""
    return bool(kernel.shapes(_is_tma_load))


def _is_tma_load(shape: Shape) -> bool:
    is_load = shape.base == "UTMALDG" or (shape.base == "UBLKCP" and "S.G" in shape.opcode)
    return is_load and shape.mode == "tma"


@lru_cache(maxsize=1 << 15)
def _synchronising_shape(key: bytes) -> Shape | None:
    shape = decode_shape(key)
    synchronises = shape.base in ("BAR", *_MBARRIER_OPCODES) or _is_tma_load(shape)
    return shape if synchronises and shape.active else None


def _stops_the_release(shape: Shape) -> bool:
    """Return whether the release stops as it reads such a line, which other rules report."""
    if shape.base != "BAR":
        return shape.base == "SYNCS" and not shape.has_values
    first, second = shape.immediates
    is_in_register = shape.has_values and shape.destinations and not second
    return not 0 <= (shape.barrier_value if is_in_register else first) < _BARRIERS


def _is_one_plain_barrier(shapes: list[Shape]) -> bool:
    """Return whether every BAR waits for the whole block at the same id, which cannot stall."""
    immediates = shapes[0].immediates[0], 0
    return not any(
        "ARV" in shape.opcode
        or shape.destinations
        or shape.sources
        or shape.immediates != immediates
        for shape in shapes
    )


def _faults_of_clusters(kernel: Kernel, with_barriers: bool, size: int | None) -> list[KernelFault]:
    return _faults(kernel, group_clusters(scan_blocks(kernel, with_barriers), size), with_barriers)


def _faults(
    kernel: Kernel, clusters: Iterable[list[BlockEvents]], with_barriers: bool
) -> list[KernelFault]:
    first: dict[Hashable, tuple[Fault, BlockEvents]] = {}
    counts = Counter[Hashable]()
    for blocks in clusters:
        if fault := _fault_of(blocks):
            kind = fault.kind, fault.is_certain, fault.reason
            first.setdefault(kind, (fault, blocks[fault.block]))
            counts[kind] += 1
    return [
        KernelFault(fault, place_of(kernel, block, fault.position, with_barriers), counts[kind])
        for kind, (fault, block) in first.items()
    ]


def _fault_of(blocks: list[BlockEvents]) -> Fault | None:
    digest = hashlib.sha256()
    for packed in map(attrgetter("packed"), blocks):
        digest.update(len(packed).to_bytes(8))
        digest.update(packed)
    key = digest.digest()
    if key not in _known_faults:
        if len(_known_faults) >= _MAX_REMEMBERED_CLUSTERS:
            _known_faults.clear()
        _known_faults[key] = find_fault([decode_events(block.packed) for block in blocks])
    return _known_faults[key]
