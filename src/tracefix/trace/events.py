"""The synchronisation events of a grouped kernel: its barrier and mbarrier operations."""

import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple, get_args

from tracefix.trace import _scanner, limits
from tracefix.trace.header import Dims
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, require_same

EventKind = Literal[
    "warp",
    "barrier-wait",
    "barrier-arrive",
    "init",
    "wait",
    "arrive",
    "complete",
    "multicast",
    "shared-copy",
    "unknown",
]
# Why release 2.0 takes a BAR for something that the GPU did not do.
Misreading = Literal["none", "register", "without-values"]
MISREADINGS: tuple[Misreading, ...] = get_args(Misreading)
# The `amount` of a barrier that waits for every unfinished warp of its thread block.
EVERY_THREAD = 2**32 - 1
# At a barrier, a warp counts as this many threads, whatever its active mask.
WARP_SIZE = 32

_KINDS: tuple[EventKind, ...] = get_args(EventKind)
_EVENT = struct.Struct(_scanner.EVENT_FORMAT)
_PLACE = struct.Struct(_scanner.EVENT_PLACE_FORMAT)
# Holding a thread block costs about as much memory as this many events.
_EVENTS_PER_BLOCK = 32


class Event(NamedTuple):
    """One operation of a warp, as release 2.0 reads it.

    kind            target         amount            value
    warp            the warp's id                    1 in a new block   Its events follow.
    barrier-wait    a barrier id   threads           a `Misreading`
    barrier-arrive  a barrier id   threads           a `Misreading`
    init            an mbarrier    arrivals a phase  the first phase
    wait            an mbarrier                      the parity at which it blocks
    arrive          an mbarrier    arrivals          bytes that are expected
    complete        an mbarrier                      bytes
    multicast       an mbarrier                      bytes              A load of another rank.
    shared-copy     an mbarrier                      bytes              Only a GPU completes them.
    unknown                                                             The release stops at it.
    """

    kind: EventKind
    # The events of a line are consecutive. The first has their number here, and the others 0.
    parts: int
    # It takes effect when a transfer ends, and the warp goes on meanwhile.
    is_async: bool
    # For "arrive" and "complete", the number of lanes that each do this.
    lanes: int
    target: int
    amount: int
    value: int


class BlockEvents(NamedTuple):
    """The events of one thread block, warp after warp."""

    # Of the `#BEGIN_TB` line.
    line: int
    offset: int
    id: Dims | None
    # They are 0 if the block has no `cluster` lines.
    cluster: Dims
    rank: int
    event_count: int
    # Equal for blocks that synchronise alike. See `decode_events`.
    packed: bytes


class TooManyEventsError(Exception):
    """More events would have to be held in memory than `limits.SYNC_EVENTS`."""


class ClusterOrderError(Exception):
    """A cluster is out of order, so it may belong to one that was taken for complete."""


@lru_cache(maxsize=1 << 14)
def _decode_event(fields: tuple[int, int, bool, int, int, int, int]) -> Event:
    return Event(_KINDS[fields[0]], *fields[1:])


def decode_events(packed: bytes) -> list[Event]:
    """Return the events for the `packed` field of a block, or for those of several joined."""
    return list(map(_decode_event, _EVENT.iter_unpack(packed)))


def distinct_events(packed: bytes) -> set[Event]:
    """Return the set of those events, which is much faster than decoding each."""
    return set(map(_decode_event, set(_EVENT.iter_unpack(packed))))


def scan_blocks(kernel: Kernel, with_barriers: bool) -> Iterator[BlockEvents]:
    """Read a kernel again, and yield the events of each thread block in file order."""
    start = kernel.header.body_line, len(kernel.header.text)
    return (block for block, _ in _scan(kernel, *start, with_barriers, with_places=False))


def place_of(kernel: Kernel, block: BlockEvents, index: int, with_barriers: bool) -> Place:
    """Return the place of a block's event. Places are not kept, so the block is read again."""
    for found, places in _scan(kernel, block.line, block.offset, with_barriers, with_places=True):
        if found != block:
            break
        line, offset = _PLACE.unpack_from(places, index * _PLACE.size)
        earlier = reversed(decode_events(block.packed[: (index + 1) * _EVENT.size]))
        warp = next(event.target for event in earlier if event.kind == "warp")
        return Place(line, offset, block.id, warp)
    # The file has changed since the first reading.
    return Place(block.line, block.offset, block.id)


def _scan(
    kernel: Kernel, line: int, offset: int, with_barriers: bool, with_places: bool
) -> Iterator[tuple[BlockEvents, bytes]]:
    scanner = _scanner.EventScanner(
        kernel.layout, line, offset, limits.SYNC_EVENTS, with_barriers, with_places
    )
    # The file may lack its last newline.
    for chunk in chain(kernel.text.until_error(kernel.text.chunks(offset)), [b"\n"]):
        blocks, is_over_limit = scanner.feed(chunk)
        for fields, packed, places in blocks:
            yield BlockEvents(*fields, packed), places
        if is_over_limit:
            raise TooManyEventsError


def group_clusters(blocks: Iterable[BlockEvents], size: int | None) -> Iterator[list[BlockEvents]]:
    """Yield the blocks of each cluster as soon as it has `size` of them, and the rest at the end.

    Only the open clusters are held. That relies on the clusters starting in the order of their ids,
    and raises `ClusterOrderError` otherwise. With a `size` of None, any order is accepted.
    """
    open_clusters: dict[Dims, list[BlockEvents]] = {}
    held, latest = 0, (-1, -1, -1)
    for block in blocks:
        if block.cluster not in open_clusters:
            x, y, z = block.cluster
            if size is not None and (z, y, x) <= latest:
                raise ClusterOrderError
            latest = z, y, x
        members = open_clusters.setdefault(block.cluster, [])
        members.append(block)
        held += _cost(block)
        if held > limits.SYNC_EVENTS:
            raise TooManyEventsError
        if len(members) == size:
            held -= sum(map(_cost, members))
            yield open_clusters.pop(block.cluster)
    yield from open_clusters.values()


def _cost(block: BlockEvents) -> int:
    return block.event_count + _EVENTS_PER_BLOCK


require_same("EventKind", _KINDS, _scanner.EVENT_KINDS)
require_same("Misreading", MISREADINGS, _scanner.MISREADINGS)
require_same("Event", Event._fields, _scanner.EVENT_FIELDS)
require_same("BlockEvents", BlockEvents._fields[:-1], _scanner.EVENT_BLOCK_FIELDS)
