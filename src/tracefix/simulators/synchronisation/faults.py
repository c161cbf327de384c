"""Deciding whether one cluster can run, and naming the line that is to blame if it cannot."""

from tracefix.simulators.synchronisation.fault_kinds import Fault, FaultKind, Reason
from tracefix.simulators.synchronisation.proof import Proof, repeated_waits
from tracefix.simulators.synchronisation.replay import can_finish, first_stalls
from tracefix.simulators.synchronisation.warps import Stall, warps_of
from tracefix.trace.events import MISREADINGS, Event, decode_events

_BARRIER_KINDS = ("barrier-wait", "barrier-arrive")
_UPDATE_KINDS = ("arrive", "complete")


def find_fault(packed: bytes) -> Fault | None:
    """Return the fault of a cluster's packed events, or None if some schedule runs them all.

    The result is also None if it has a line at which the release stops for another reason.
    """
    if can_finish(packed):
        return None
    events = decode_events(packed)
    if any(event.kind == "unknown" for event in events):
        return None
    if fault := _second_initialisation(events) or _use_without_initialisation(events):
        return fault
    if proven := Proof(events).run():
        return _blame(proven, events, is_certain=True)
    return _blame(first_stalls(packed, events), events, is_certain=False)


def _second_initialisation(events: list[Event]) -> Fault | None:
    first_blocks, block = dict[int, int](), 0
    for position, event in enumerate(events):
        if event.kind == "warp":
            block += event.value
        elif event.kind == "init":
            if event.target in first_blocks:
                reason: Reason = "none" if first_blocks[event.target] == block else "same-rank"
                return Fault("initialised-twice", True, position, event, reason=reason)
            first_blocks[event.target] = block
    return None


def _use_without_initialisation(events: list[Event]) -> Fault | None:
    initialised = {event.target for event in events if event.kind == "init"}
    for position, event in enumerate(events):
        if event.kind in _UPDATE_KINDS and event.target not in initialised:
            return Fault("used-uninitialised", True, position, event)
    return None


def _blame(stalls: list[Stall], events: list[Event], is_certain: bool) -> Fault:
    """Return the fault of the warp that most likely holds up the others."""
    copied = {event.target for event in events if event.kind == "shared-copy"}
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
        reason = _misreading_in_block(events, warp.block, event.target)
    return Fault(kind, is_certain, warp.position, event, progress, reason)


def _object_of(block: int, event: Event) -> tuple[int | None, int]:
    """Return a key for the barrier or mbarrier of an event. Each block has its own barriers."""
    return block if event.kind in _BARRIER_KINDS else None, event.target


def _misreading_in_block(events: list[Event], block: int, barrier_id: int) -> Reason:
    """Return how some other line at that barrier is misread, which may be a BAR.ARV."""
    misreadings = (
        event.value
        for warp in warps_of(events)
        if warp.block == block
        for event in events[warp.position : warp.end]
        if event.kind in _BARRIER_KINDS and event.target == barrier_id
    )
    return MISREADINGS[max(misreadings)]
