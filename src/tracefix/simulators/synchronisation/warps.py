"""The warps of one cluster, and what holds one up."""

from dataclasses import dataclass
from typing import NamedTuple

from tracefix.simulators.synchronisation.fault_kinds import Progress
from tracefix.trace.events import Event


@dataclass(eq=False, slots=True)
class WarpState:
    """How far a warp has come."""

    # The index of its thread block in the cluster.
    block: int
    # Its own events are those from `position` up to `end`, of the cluster's `events`.
    events: list[Event]
    position: int
    end: int
    # It has counted itself at the barrier at which it stands.
    is_at_barrier: bool = False
    is_finished: bool = False

    @property
    def line(self) -> list[Event]:
        """The events of the line at which it stands."""
        return self.events[self.position : self.position + self.events[self.position].parts]


class Stall(NamedTuple):
    """A warp that cannot go on."""

    warp: WarpState
    # The part of its line that blocks it.
    event: Event
    # None if the mbarrier does not exist.
    progress: Progress | None


def warps_of(events: list[Event]) -> list[WarpState]:
    """Return the warps of a cluster, each at its first line."""
    warps, block = list[WarpState](), -1
    for index, event in enumerate(events):
        if event.kind == "warp":
            if warps:
                warps[-1].end = index
            block += event.value
            warps.append(WarpState(block, events, index + 1, len(events)))
    return warps
