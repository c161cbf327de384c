"""One schedule of a cluster, by the rules of release 2.0. If it ends, the cluster can run."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass, field

from tracefix.simulators.synchronisation.scheduler import (
    Cluster,
    Progress,
    Scheduler,
    Stall,
    WarpState,
)
from tracefix.trace.events import EVERY_THREAD, Event

WARP_SIZE = 32


@dataclass(slots=True)
class _Mbarrier:
    needed_arrivals: int
    parity: int
    phases: int = 0
    # Since the last phase ended.
    arrivals: int = 0
    expected_bytes: int = 0
    completed_bytes: int = 0


@dataclass(slots=True)
class _Barrier:
    waiting: set[WarpState] = field(default_factory=set)
    # The warps that arrived without waiting. One that does so twice counts once.
    arrived: set[WarpState] = field(default_factory=set)


class Replay(Scheduler):
    """Replays a cluster in which no mbarrier is initialised twice.

    The schedule is a favourable one. A transfer ends at once, and a warp that is about to use an
    mbarrier is held back until that exists.
    """

    def __init__(self, cluster: Cluster, initialised: Set[int]) -> None:
        """`initialised` has the address of each mbarrier that some warp initialises."""
        super().__init__(cluster)
        self._initialised = initialised
        self._mbarriers: dict[int, _Mbarrier] = {}
        self._barriers = [defaultdict[int, _Barrier](_Barrier) for _ in cluster]
        self._unfinished = [set(warps) for warps in self.blocks]

    def execute(self, warp: WarpState, line: list[Event]) -> Hashable | None:
        """Do what a line does and return None, or return the obstacle that blocks it."""
        event = line[0]
        if event.kind in ("barrier-wait", "barrier-arrive"):
            return self._reach_barrier(warp, event)
        if event.kind == "init":
            self._mbarriers[event.target] = _Mbarrier(event.amount, event.value)
            self.wake(event.target)
        elif event.kind != "shared-copy":
            if blocking := self._blocking_part(line):
                return blocking.target
            if event.kind != "wait":
                for part in line:
                    self._update(part)
        return None

    def _blocking_part(self, line: list[Event]) -> Event | None:
        for event in line:
            mbarrier = self._mbarriers.get(event.target)
            if mbarrier is None:
                # A multicast passes over a rank that has no such mbarrier.
                if event.kind != "multicast" or event.target in self._initialised:
                    return event
            elif event.kind == "wait" and mbarrier.parity == event.value:
                return event
        return None

    def _update(self, event: Event) -> None:
        mbarrier = self._mbarriers.get(event.target)
        if mbarrier is None:
            return
        # Each lane acts in turn, so one line can end several phases.
        for _ in range(event.lanes):
            if event.kind == "arrive":
                mbarrier.arrivals += event.amount
                mbarrier.expected_bytes += event.value
            else:
                mbarrier.completed_bytes += event.value
            if (
                mbarrier.arrivals == mbarrier.needed_arrivals
                and mbarrier.completed_bytes == mbarrier.expected_bytes
            ):
                mbarrier.arrivals = mbarrier.expected_bytes = mbarrier.completed_bytes = 0
                mbarrier.parity ^= 1
                mbarrier.phases += 1
                self.wake(event.target)

    def _reach_barrier(self, warp: WarpState, event: Event) -> Hashable | None:
        barrier = self._barriers[warp.block][event.target]
        if not warp.is_at_barrier:
            (barrier.waiting if event.kind == "barrier-wait" else barrier.arrived).add(warp)
            self._try_to_open(warp.block, event.target, event.amount)
        warp.is_at_barrier = warp in barrier.waiting
        return (warp.block, event.target) if warp.is_at_barrier else None

    def _try_to_open(self, block: int, barrier_id: int, threads: int) -> None:
        barrier = self._barriers[block][barrier_id]
        arrivals = len(barrier.waiting) + len(barrier.arrived)
        if threads == EVERY_THREAD:
            unfinished = self._unfinished[block]
            opens = arrivals >= len(unfinished) and barrier.waiting | barrier.arrived == unfinished
        else:
            opens = arrivals * WARP_SIZE == threads
        if opens:
            barrier.waiting.clear()
            barrier.arrived.clear()
            self.wake((block, barrier_id))

    def finish(self, warp: WarpState) -> None:
        """Open any barrier at which all the other warps are, even one with a thread count."""
        self._unfinished[warp.block].remove(warp)
        for barrier_id in self._barriers[warp.block]:
            self._try_to_open(warp.block, barrier_id, EVERY_THREAD)

    def stall_of(self, warp: WarpState) -> Stall:
        """Return what a blocked warp waits for."""
        event = warp.line[0]
        if event.kind == "barrier-wait":
            barrier = self._barriers[warp.block][event.target]
            needed = needed_warps(event, len(self._unfinished[warp.block]))
            return Stall(warp, event, Progress(len(barrier.waiting) + len(barrier.arrived), needed))
        event = self._blocking_part(warp.line) or event
        mbarrier = self._mbarriers.get(event.target)
        if mbarrier is None:
            return Stall(warp, event, None)
        progress = Progress(
            mbarrier.arrivals,
            mbarrier.needed_arrivals,
            mbarrier.completed_bytes,
            mbarrier.expected_bytes,
            mbarrier.phases + 1,
        )
        return Stall(warp, event, progress)


def needed_warps(event: Event, unfinished: int) -> int:
    """Return how many warps a barrier waits for, given how many of its block are unfinished."""
    return unfinished if event.amount == EVERY_THREAD else event.amount // WARP_SIZE
