"""Replaying a cluster in one schedule. `trace/native/replay.c` has the rules of release 2.0."""

from tracefix.simulators.synchronisation.fault_kinds import Progress
from tracefix.simulators.synchronisation.warps import Stall, warps_of
from tracefix.trace import _scanner
from tracefix.trace.events import Event
from tracefix.trace.summaries import require_same

_UNTIL_BLOCKED = 2**62
# How many lines a warp runs at a time, and whether the last warp has the first turn.
_SCHEDULES = ((_UNTIL_BLOCKED, False), (1, False), (_UNTIL_BLOCKED, True), (1, True))


def can_finish(packed: bytes) -> bool:
    """Return whether one of a few schedules runs a cluster to its end."""
    return any(not _scanner.replay(packed, *schedule) for schedule in _SCHEDULES)


def first_stalls(packed: bytes, events: list[Event]) -> list[Stall]:
    """Return the warps that stall in the first schedule. `events` are the decoded `packed`."""
    warps, stalls = warps_of(events), []
    for index, position, part, exists, *received in _scanner.replay(packed, *_SCHEDULES[0]):
        warps[index].position = position
        progress = Progress(*received) if exists else None
        stalls.append(Stall(warps[index], events[position + part], progress))
    return stalls


require_same("Progress", Progress._fields, _scanner.REPLAY_STALL_FIELDS[-len(Progress._fields) :])
