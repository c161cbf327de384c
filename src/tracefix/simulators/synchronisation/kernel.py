"""Checking the synchronisation of a whole kernel, one cluster at a time."""

from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import xxhash

from tracefix.simulators.synchronisation.fault_kinds import Fault, KernelFault, Synchronisation
from tracefix.simulators.synchronisation.faults import find_fault
from tracefix.simulators.synchronisation.shapes import has_mbarriers, runs_barriers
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

_MAX_REMEMBERED_CLUSTERS = 4096
# A line has at most one event for each lane, and a thread block counts as much as such a line.
_MAX_EVENTS_PER_LINE = 32


class _ClusterResult(NamedTuple):
    fault: Fault | None
    first_lanes_suffice: bool


# By a digest of the cluster's events. Most clusters of a kernel, and most launches, are alike.
_known_clusters: dict[bytes, _ClusterResult] = {}


def check_kernel(kernel: Kernel) -> Synchronisation:
    """Read a kernel again, and check it. It must be complete, and have no syntax errors."""
    try:
        return _check_blocks(kernel)
    except TooManyEventsError:
        return Synchronisation([], is_over_limit=True)


def _check_blocks(kernel: Kernel) -> Synchronisation:
    blocks = partial(scan_blocks, kernel, runs_barriers(kernel))
    if not has_mbarriers(kernel):
        # The blocks are independent, whatever their cluster ids.
        return _check_clusters(kernel, ([block] for block in blocks()))
    # Knowing the size of the clusters only saves memory, and finding it out takes a further read.
    if (kernel.body.valid_lines + kernel.body.blocks) * _MAX_EVENTS_PER_LINE > limits.SYNC_EVENTS:
        with suppress(ClusterOrderError):
            return _check_clusters(kernel, group_clusters(blocks(), cluster_size(kernel).blocks))
    return _check_clusters(kernel, group_clusters(blocks(), None))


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
        KernelFault(fault, place_of(kernel, block, index, runs_barriers(kernel)), counts[kind])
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
