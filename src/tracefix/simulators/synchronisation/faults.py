"""Deciding whether one cluster can run, and naming the line that is to blame if it cannot."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tracefix.simulators.synchronisation.proof import Proof, repeated_waits
from tracefix.simulators.synchronisation.replay import Replay
from tracefix.simulators.synchronisation.scheduler import UNTIL_BLOCKED, Cluster, Progress, Stall
from tracefix.trace.events import MISREADINGS, Event

FaultKind = Literal["initialised-twice", "used-uninitialised", "stall"]
# What lies behind a fault, where the events show it.
Reason = Literal["none", "register", "without-values", "shared-copy", "failed-poll", "same-rank"]

_BARRIER_KINDS = ("barrier-wait", "barrier-arrive")
_UPDATE_KINDS = ("arrive", "complete")
# The schedules that are tried after the first has stalled: the length of a turn, and the order.
_OTHER_SCHEDULES = ((1, False), (UNTIL_BLOCKED, True), (1, True))


class Fault(NamedTuple):
    """Why a cluster does not run to its end."""

    kind: FaultKind
    # Whether every schedule fails.
    is_certain: bool
    # The index of the thread block in the cluster, and of the event in the block.
    block: int
    position: int
    event: Event
    # For a stall, what arrived. It is None if the mbarrier does not exist.
    progress: Progress | None = None
    reason: Reason = "none"


def find_fault(cluster: Cluster) -> Fault | None:
    """Return a cluster's fault, or None if some schedule runs it to its end.

    The result is also None if it has a line at which the release stops for another reason.
    """
    distinct = set[Event]().union(*cluster)
    if any(event.kind == "unknown" for event in distinct):
        return None
    initialised = {event.target for event in distinct if event.kind == "init"}
    if fault := _second_initialisation(cluster):
        return fault
    absent = {
        event
        for event in distinct
        if event.kind in _UPDATE_KINDS and event.target not in initialised
    }
    if absent:
        return Fault("used-uninitialised", True, *next(_occurrences(cluster, absent)))

    stalls = Replay(cluster, initialised).run()
    if not stalls:
        return None
    if proven := Proof(cluster).run():
        return _blame(proven, distinct, is_certain=True)
    if all(Replay(cluster, initialised).run(*schedule) for schedule in _OTHER_SCHEDULES):
        return _blame(stalls, distinct, is_certain=False)
    return None


def _occurrences(cluster: Cluster, wanted: set[Event]) -> Iterator[tuple[int, int, Event]]:
    for block, events in enumerate(cluster):
        yield from ((block, index, event) for index, event in enumerate(events) if event in wanted)


def _second_initialisation(cluster: Cluster) -> Fault | None:
    first_blocks: dict[int, int] = {}
    for block, events in enumerate(cluster):
        for position in [index for index, event in enumerate(events) if event.kind == "init"]:
            event = events[position]
            if event.target in first_blocks:
                reason: Reason = "none" if first_blocks[event.target] == block else "same-rank"
                return Fault("initialised-twice", True, block, position, event, reason=reason)
            first_blocks[event.target] = block
    return None


def _blame(stalls: list[Stall], distinct: set[Event], is_certain: bool) -> Fault:
    """Return the fault of the warp that most likely holds up the others."""
    copied = {event.target for event in distinct if event.kind == "shared-copy"}
    to_come = {
        _object_of(warp.block, event)
        for warp, _, _ in stalls
        for event in warp.events[warp.position + 1 : warp.end]
        if event.kind != "wait"
    }

    def reason_of(stall: Stall) -> Reason:
        warp, event, _ = stall
        if event.kind == "barrier-wait":
            return MISREADINGS[event.value]
        if event.kind != "wait" or is_certain:
            return "none"
        if event.target in copied:
            return "shared-copy"
        return "failed-poll" if warp.position in repeated_waits(warp) else "none"

    def suspicion(stall: Stall) -> tuple[bool, ...]:
        warp, event, progress = stall
        has_started = progress is None or bool(progress.arrivals or progress.completed_bytes)
        return (
            reason_of(stall) != "none",
            _object_of(warp.block, event) not in to_come,
            event.kind != "barrier-wait" and has_started,
            has_started,
        )

    stall = max(stalls, key=suspicion)
    warp, event, progress = stall
    kind: FaultKind = "stall" if event.kind in ("wait", "barrier-wait") else "used-uninitialised"
    reason = reason_of(stall)
    if reason == "none" and event.kind == "barrier-wait":
        reason = _misreading_in_block(warp.events, event.target)
    return Fault(kind, is_certain, warp.block, warp.position, event, progress, reason)


def _object_of(block: int, event: Event) -> tuple[int | None, int]:
    """Return a key for the barrier or mbarrier of an event. Each block has its own barriers."""
    return block if event.kind in _BARRIER_KINDS else None, event.target


def _misreading_in_block(events: list[Event], barrier_id: int) -> Reason:
    """Return how some other line at that barrier is misread, which may be a BAR.ARV."""
    at_barrier = (
        each for each in events if each.kind in _BARRIER_KINDS and each.target == barrier_id
    )
    return MISREADINGS[max(event.value for event in at_barrier)]
