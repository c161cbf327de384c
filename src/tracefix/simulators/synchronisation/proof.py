"""An upper bound on how far a cluster's warps can come. One that stops here stops in any schedule.

A real wait is not monotonic: it passes in one phase and blocks again in the next. So a replay that
stalls proves nothing about other schedules. Here nothing is ever used up. A wait passes if all that
the warps can have done by then could make enough phases end, in whichever order. More progress by
one warp then never hinders another, and the result does not depend on the order of the turns.
"""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field

from tracefix.simulators.synchronisation.fault_kinds import Progress
from tracefix.simulators.synchronisation.warps import Stall, WarpState, warps_of
from tracefix.trace.events import EVERY_THREAD, WARP_SIZE, Event


@dataclass(slots=True)
class _Contribution:
    """What one warp has done to one mbarrier."""

    arrivals: int = 0
    # Once it has made `thresholds[n]` arrivals, it has announced `expected[n]` bytes in all.
    thresholds: list[int] = field(default_factory=lambda: [0])
    expected: list[int] = field(default_factory=lambda: [0])

    def add(self, event: Event) -> None:
        self.arrivals += event.amount * event.lanes
        if event.value:
            # Counting all lanes' bytes from the last lane on can only lower the bound.
            self.thresholds.append(self.arrivals - event.amount + 1)
            self.expected.append(self.expected[-1] + event.value * event.lanes)

    def expected_by(self, arrivals: int) -> int:
        return self.expected[bisect_right(self.thresholds, max(arrivals, 0)) - 1]


@dataclass(slots=True)
class _Mbarrier:
    """All that an mbarrier can have received."""

    init: Event | None = None
    arrivals: int = 0
    completed_bytes: int = 0
    contributions: dict[WarpState, _Contribution] = field(default_factory=dict)

    def progress(self, phase: int) -> Progress:
        """Return the most that the phase of that number can have received."""
        assert self.init is not None
        needed = self.init.amount
        earlier_bytes = self._least_expected_bytes((phase - 1) * needed)
        return Progress(
            min(self.arrivals - (phase - 1) * needed, needed),
            needed,
            self.completed_bytes - earlier_bytes,
            self._least_expected_bytes(phase * needed) - earlier_bytes,
            phase,
        )

    def can_end(self, phases: int) -> bool:
        """Return whether that many phases can have ended."""
        assert self.init is not None
        arrivals = phases * self.init.amount
        return arrivals <= self.arrivals and (
            self._least_expected_bytes(arrivals) <= self.completed_bytes
        )

    def _least_expected_bytes(self, arrivals: int) -> int:
        # Each warp must have made the arrivals that all the others together cannot.
        spare = max(self.arrivals - arrivals, 0)
        return sum(each.expected_by(each.arrivals - spare) for each in self.contributions.values())


@dataclass(slots=True)
class _Barrier:
    """All that a barrier can have received."""

    arrivals: Counter[WarpState] = field(default_factory=Counter)
    waits: Counter[WarpState] = field(default_factory=Counter)
    uncounted_arrivals: int = 0
    # The fewest warps that any thread count asks for, or 0 if none can be met.
    smallest_group: int = 0

    def add(self, warp: WarpState, event: Event) -> None:
        self.arrivals[warp] += 1
        self.waits[warp] += event.kind == "barrier-wait"
        if event.amount == EVERY_THREAD:
            self.uncounted_arrivals += 1
        elif event.amount and event.amount % WARP_SIZE == 0:
            group = event.amount // WARP_SIZE
            self.smallest_group = min(self.smallest_group or group, group)

    def most_openings(self, warps: list[WarpState]) -> int:
        """Return how often it can have opened. Some of its block's `warps` must be unfinished."""
        by_count = self.arrivals.total() // self.smallest_group if self.smallest_group else 0
        # It also opens when every unfinished warp is there, but that is tested only at a BAR
        # without a count and at the end of a warp.
        unfinished = [self.arrivals[warp] for warp in warps if not warp.is_finished]
        tests = self.uncounted_arrivals + len(warps) - len(unfinished)
        return by_count + min(tests, *unfinished)


class Proof:
    """Finds the warps that no schedule can finish, if no mbarrier is initialised twice.

    It gives the trace the benefit of two doubts. A copy between shared memories completes its
    bytes, as on a GPU. A wait that the warp repeats later may be a poll that failed, and passes.
    """

    def __init__(self, events: list[Event]) -> None:
        self._warps = warps_of(events)
        self._blocks = defaultdict[int, list[WarpState]](list)
        for warp in self._warps:
            self._blocks[warp.block].append(warp)
        self._ready = deque(self._warps)
        self._blocked = defaultdict[Hashable, list[WarpState]](list)
        self._mbarriers = defaultdict[int, _Mbarrier](_Mbarrier)
        self._barriers = [defaultdict[int, _Barrier](_Barrier) for _ in self._blocks]
        self._repeated = set[int]().union(*map(repeated_waits, self._warps))
        # The fewest phases of an mbarrier that must have ended, given the waits that a warp passed.
        self._seen_phases = Counter[tuple[WarpState, int]]()

    def run(self) -> list[Stall]:
        """Let every warp come as far as it can, and return those that never finish."""
        while self._ready:
            self._advance(self._ready.popleft())
        return [self._stall_of(warp) for warp in self._warps if not warp.is_finished]

    def _advance(self, warp: WarpState) -> None:
        while warp.position < warp.end:
            line = warp.line
            if (obstacle := self._execute(warp, line)) is not None:
                self._blocked[obstacle].append(warp)
                return
            warp.position += len(line)
        warp.is_finished = True
        # The block's barriers now need one warp fewer.
        for barrier_id in self._barriers[warp.block]:
            self._wake((warp.block, barrier_id))

    def _wake(self, obstacle: Hashable) -> None:
        self._ready.extend(self._blocked.pop(obstacle, ()))

    def _execute(self, warp: WarpState, line: list[Event]) -> Hashable | None:
        """Do what a line does and return None, or return the obstacle that blocks it."""
        if line[0].kind in ("barrier-wait", "barrier-arrive"):
            return self._reach_barrier(warp, line[0])
        if warp.position in self._repeated:
            return None
        if blocking := self._blocking_part(warp, line):
            return blocking.target
        for event in line:
            if event.kind == "wait":
                self._seen_phases[warp, event.target] = self._needed_phases(warp, event)
            else:
                self._update(warp, event)
        return None

    def _blocking_part(self, warp: WarpState, line: list[Event]) -> Event | None:
        for event in line:
            mbarrier = self._mbarriers[event.target]
            if mbarrier.init is None:
                if event.kind != "init" and not event.is_async:
                    return event
            elif event.kind == "wait" and not mbarrier.can_end(self._needed_phases(warp, event)):
                return event
        return None

    def _needed_phases(self, warp: WarpState, event: Event) -> int:
        init, seen = self._mbarriers[event.target].init, self._seen_phases[warp, event.target]
        assert init is not None
        return seen + ((init.value + seen) % 2 == event.value)

    def _update(self, warp: WarpState, event: Event) -> None:
        mbarrier = self._mbarriers[event.target]
        if event.kind == "init":
            mbarrier.init = event
        elif event.kind == "arrive":
            mbarrier.arrivals += event.amount * event.lanes
            mbarrier.contributions.setdefault(warp, _Contribution()).add(event)
        else:
            mbarrier.completed_bytes += event.value * event.lanes
        self._wake(event.target)

    def _reach_barrier(self, warp: WarpState, event: Event) -> Hashable | None:
        barrier = self._barriers[warp.block][event.target]
        if not warp.is_at_barrier:
            barrier.add(warp, event)
            self._wake((warp.block, event.target))
        warp.is_at_barrier = barrier.waits[warp] > barrier.most_openings(self._blocks[warp.block])
        return (warp.block, event.target) if warp.is_at_barrier else None

    def _stall_of(self, warp: WarpState) -> Stall:
        event = warp.line[0]
        if event.kind == "barrier-wait":
            return Stall(warp, event, self._barrier_progress(warp, event))
        event = self._blocking_part(warp, warp.line) or event
        mbarrier = self._mbarriers[event.target]
        if mbarrier.init is None:
            return Stall(warp, event, None)
        return Stall(warp, event, mbarrier.progress(self._needed_phases(warp, event)))

    def _barrier_progress(self, warp: WarpState, event: Event) -> Progress:
        barrier = self._barriers[warp.block][event.target]
        unfinished = [each for each in self._blocks[warp.block] if not each.is_finished]
        if event.amount == EVERY_THREAD:
            arrivals = sum(barrier.arrivals[each] >= barrier.waits[warp] for each in unfinished)
            return Progress(arrivals, len(unfinished))
        arrivals = barrier.arrivals.total()
        if barrier.smallest_group:
            arrivals %= barrier.smallest_group
        return Progress(arrivals, event.amount // WARP_SIZE)


def repeated_waits(warp: WarpState) -> set[int]:
    """Return the positions of the wait lines that the rest of a warp makes again.

    A wait is made again if the warp's next wait on each of its mbarriers has the same parity.
    """
    repeated, next_parities = set(), dict[int, int]()
    for start in reversed(range(warp.position, warp.end)):
        first = warp.events[start]
        if first.kind == "wait" and first.parts:
            line = warp.events[start : start + first.parts]
            if all(next_parities.get(event.target) == event.value for event in line):
                repeated.add(start)
            next_parities.update((event.target, event.value) for event in line)
    return repeated
