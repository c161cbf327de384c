"""Running the warps of one cluster until none can go on."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracefix.trace.events import Event

# The events of each thread block of a cluster.
Cluster = Sequence[list[Event]]
# A turn of this many lines lasts until the warp blocks.
UNTIL_BLOCKED = 2**62


@dataclass(eq=False, slots=True)
class WarpState:
    """How far a warp has come."""

    # The index of its thread block in the cluster.
    block: int
    # Its own events are those from `position` up to `end`, of the block's `events`.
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


class Progress(NamedTuple):
    """What a barrier or an mbarrier has received towards its next phase."""

    # For a barrier, the arrivals are warps.
    arrivals: int
    needed_arrivals: int
    completed_bytes: int = 0
    expected_bytes: int = 0
    # The number of the phase that has to end, from 1. It is 0 for a barrier.
    phase: int = 0


class Stall(NamedTuple):
    """A warp that cannot go on."""

    warp: WarpState
    # The part of its line that blocks it.
    event: Event
    # None if the mbarrier does not exist.
    progress: Progress | None


class Scheduler:
    """Gives each warp turns. A subclass says what a line does, and when it blocks."""

    def __init__(self, cluster: Cluster) -> None:
        self.blocks = [_warps_of(block, events) for block, events in enumerate(cluster)]
        self.warps = [warp for warps in self.blocks for warp in warps]
        self._ready: deque[WarpState] = deque()
        self._blocked: defaultdict[Hashable, list[WarpState]] = defaultdict(list)

    def run(self, turn: int = UNTIL_BLOCKED, in_reverse: bool = False) -> list[Stall]:
        """Run each warp for `turn` lines at a time, and return those that never finish."""
        self._ready.extend(reversed(self.warps) if in_reverse else self.warps)
        while self._ready:
            self._take_turn(self._ready.popleft(), turn)
        return [self.stall_of(warp) for warp in self.warps if not warp.is_finished]

    def _take_turn(self, warp: WarpState, turn: int) -> None:
        for _ in range(turn):
            if warp.position == warp.end:
                warp.is_finished = True
                self.finish(warp)
                return
            line = warp.line
            obstacle = self.execute(warp, line)
            if obstacle is not None:
                self._blocked[obstacle].append(warp)
                return
            warp.position += len(line)
        self._ready.append(warp)

    def wake(self, obstacle: Hashable) -> None:
        """Let the warps that something blocked try their lines again."""
        self._ready.extend(self._blocked.pop(obstacle, ()))

    def execute(self, warp: WarpState, line: list[Event]) -> Hashable | None:
        """Do what a line does and return None, or return the obstacle that blocks it."""
        raise NotImplementedError

    def finish(self, warp: WarpState) -> None:
        """Do what the end of a warp does."""
        raise NotImplementedError

    def stall_of(self, warp: WarpState) -> Stall:
        """Return what a blocked warp waits for."""
        raise NotImplementedError


def _warps_of(block: int, events: list[Event]) -> list[WarpState]:
    starts = [index for index, event in enumerate(events) if event.kind == "warp"]
    ends = [*starts[1:], len(events)]
    return [
        WarpState(block, events, start + 1, end) for start, end in zip(starts, ends, strict=False)
    ]
