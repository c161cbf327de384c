"""Checking the synchronisation of a whole kernel, one cluster at a time."""

from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import xxhash

from tracefix.simulators.barriers import BARRIER_IDS, barrier_id_of
from tracefix.simulators.synchronisation.fault_kinds import Fault
from tracefix.trace import limits
from tracefix.trace.clusters import cluster_size
from tracefix.trace.events import (
    BlockEvents,
    ClusterOrderError,
    TooManyEventsError,
    distinct_events,
    group_clusters,
    place_of,
    scan_blocks,
)
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, Shape, decode_shape

_MBARRIER_OPCODES = ("SYNCS", "ARRIVES", "STAS")
_MAX_REMEMBERED_CLUSTERS = 4096
# A line has at most one event for each lane, and a thread block counts as much as such a line.
_MAX_EVENTS_PER_LINE = 32


class KernelFault(NamedTuple):
    """The first of a kernel's faults of one kind, and the number of clusters that have one."""

    fault: Fault
    place: Place
    clusters: int


class Synchronisation(NamedTuple):
    """The result of checking a kernel."""

    faults: list[KernelFault]
    # The events show that each mbarrier at which some lane arrives is also the first address of an
    # arrival or of a wait. Upstream's post-processor then deleted no needed wait for lack of one.
    first_lanes_suffice: bool = False
    # Its open clusters have too many events, so it was not checked.
    is_over_limit: bool = False


class _ClusterResult(NamedTuple):
    fault: Fault | None
    first_lanes_suffice: bool


# By a digest of the cluster's events. Most clusters of a kernel, and most launches, are alike.
_known_clusters: dict[bytes, _ClusterResult] = {}


def needs_checking(kernel: Kernel) -> bool:
    """Return whether a kernel's shapes allow for a fault. If not, it need not be read again."""
    shapes = _synchronising_shapes(kernel)
    if not shapes or any(map(_stops_the_release, shapes)):
        return False
    return _has_mbarriers(shapes) or (_runs_barriers(kernel) and not _is_one_plain_barrier(shapes))


def check_kernel(kernel: Kernel) -> Synchronisation:
    """Read a kernel again, and check it. It must be complete, and have no syntax errors."""
    try:
        return _check_blocks(kernel)
    except TooManyEventsError:
        return Synchronisation([], is_over_limit=True)


def _check_blocks(kernel: Kernel) -> Synchronisation:
    blocks = partial(scan_blocks, kernel, _runs_barriers(kernel))
    if not _has_mbarriers(_synchronising_shapes(kernel)):
        # The blocks are independent, whatever their cluster ids.
        return _check_clusters(kernel, ([block] for block in blocks()))
    # Knowing the size of the clusters only saves memory, and finding it out takes a further read.
    if (kernel.body.valid_lines + kernel.body.blocks) * _MAX_EVENTS_PER_LINE > limits.SYNC_EVENTS:
        with suppress(ClusterOrderError):
            return _check_clusters(kernel, group_clusters(blocks(), cluster_size(kernel).blocks))
    return _check_clusters(kernel, group_clusters(blocks(), None))


def has_tma_loads(kernel: Kernel) -> bool:
    """Return whether a kernel has a line for a TMA load, even one without an active lane."""
    return bool(kernel.shapes(_is_tma_load))


def _is_tma_load(shape: Shape) -> bool:
    is_load = shape.base == "UTMALDG" or (shape.base == "UBLKCP" and "S.G" in shape.opcode)
    return is_load and shape.mode == "tma"


def _runs_barriers(kernel: Kernel) -> bool:
    # The release skips every BAR in cuBLAS's kernels, which it recognises by their names.
    return "nvjet" not in kernel.header.name


def _has_mbarriers(shapes: list[Shape]) -> bool:
    return any(shape.base != "BAR" for shape in shapes)


def _synchronising_shapes(kernel: Kernel) -> list[Shape]:
    return list(filter(None, map(_synchronising_shape, kernel.body.shapes)))


@lru_cache(maxsize=1 << 15)
def _synchronising_shape(key: bytes) -> Shape | None:
    shape = decode_shape(key)
    synchronises = shape.base in ("BAR", *_MBARRIER_OPCODES) or _is_tma_load(shape)
    return shape if synchronises and shape.active else None


def _stops_the_release(shape: Shape) -> bool:
    """Return whether the release stops as it reads such a line, which other rules report."""
    if shape.base != "BAR":
        return shape.base == "SYNCS" and not shape.has_values
    return barrier_id_of(shape) not in BARRIER_IDS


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


def _check_clusters(kernel: Kernel, clusters: Iterable[list[BlockEvents]]) -> Synchronisation:
    first: dict[Hashable, tuple[Fault, BlockEvents, int]] = {}
    counts, first_lanes_suffice = Counter[Hashable](), True
    for blocks in clusters:
        result = _check_cluster(b"".join(block.packed for block in blocks))
        first_lanes_suffice &= result.first_lanes_suffice
        if fault := result.fault:
            kind = fault.kind, fault.is_certain, fault.reason
            first.setdefault(kind, (fault, *_locate(blocks, fault.position)))
            counts[kind] += 1
    faults = [
        KernelFault(fault, place_of(kernel, block, index, _runs_barriers(kernel)), counts[kind])
        for kind, (fault, block, index) in first.items()
    ]
    return Synchronisation(faults, first_lanes_suffice)


def _locate(blocks: list[BlockEvents], position: int) -> tuple[BlockEvents, int]:
    """Return the block that has a cluster's event, and the index of the event in that block."""
    for block in blocks:
        if position < block.event_count:
            break
        position -= block.event_count
    return block, position


def _check_cluster(packed: bytes) -> _ClusterResult:
    key = xxhash.xxh3_128(packed).digest()
    if key not in _known_clusters:
        # Loaded late, because most folders have no kernel to check.
        from tracefix.simulators.synchronisation.faults import find_fault

        if len(_known_clusters) >= _MAX_REMEMBERED_CLUSTERS:
            _known_clusters.clear()
        _known_clusters[key] = _ClusterResult(find_fault(packed), _first_lanes_suffice(packed))
    return _known_clusters[key]


def _first_lanes_suffice(packed: bytes) -> bool:
    events = distinct_events(packed)
    first = {event.target for event in events if event.parts and event.kind in ("arrive", "wait")}
    later = {
        event.target for event in events if not event.parts and event.kind in ("arrive", "complete")
    }
    return later <= first and all(event.kind != "unknown" for event in events)
