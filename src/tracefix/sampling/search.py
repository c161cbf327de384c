"""Choosing which launches a sample keeps.

The search starts with the first launch of each group. It then adds launches for those that are
matched worst, until the sample is close enough to the full run or has used up its budget.
"""

from collections.abc import Callable, Iterable
from itertools import takewhile

from tracefix.sampling.matching import Alike, Match, Matching, Run

# The search ends when the mean distance and the error in instructions are both below these.
_GOOD_DISTANCE = 0.01
_GOOD_INSTRUCTION_ERROR = 0.005
# The share of launches that a sample may keep, unless that leaves more than the next error.
BUDGET = 0.4
_MAX_INSTRUCTION_ERROR = 0.01
# A sample with more than this share of the run saves too little to be worth any error.
_MAX_SHARE = 0.75
# Added launches must lower the distance by at least this much for their share of the run. Once the
# sample is good, they must be a bargain.
_MIN_GAIN = 0.01
_BARGAIN = 1.0
# A group of this size is worth a second launch even if the model sees no need for one.
_LARGE_GROUP = 5
# Each round serves one more group for every so many kept launches, so that the rounds are few.
_KEPT_PER_GROUP_SERVED = 32
# These bound the search's time on a run whose launches are all a little different.
_MAX_ROUNDS = 200
_COMPARISONS_PER_LAUNCH = 200
_MIN_COMPARISONS = 1_000_000


def choose_sample(run: Run) -> Matching:
    """Return the launches to keep, matched with those that they stand for."""
    search = _Search(run)
    budget = int(BUDGET * len(run.profiles))
    # If the groups alone exceed the budget, the run hardly repeats, and only accuracy counts.
    if len(run.groups) > budget:
        budget = len(run.profiles)
    search.improve(budget, _MIN_GAIN, until=_is_good)
    search.improve(budget, _BARGAIN, until=lambda _: False)
    search.improve(len(run.profiles), _MIN_GAIN, until=_counts_instructions)
    search.add_second_launches(budget)
    if search.share_of(search.best.kept) > _MAX_SHARE:
        return run.match(frozenset(run.profiles))
    return search.best


def _is_good(matching: Matching) -> bool:
    is_counted_well = abs(matching.instruction_error) <= _GOOD_INSTRUCTION_ERROR
    return is_counted_well and matching.distance <= _GOOD_DISTANCE


def _counts_instructions(matching: Matching) -> bool:
    return abs(matching.instruction_error) <= _MAX_INSTRUCTION_ERROR


class _Search:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.best = run.match(frozenset(group[0] for group in run.groups))
        self._comparisons_left = _MIN_COMPARISONS + _COMPARISONS_PER_LAUNCH * len(run.profiles)

    def share_of(self, positions: Iterable[int]) -> float:
        return sum(self._run.shares[position] for position in sorted(positions))

    def improve(
        self, max_launches: int, min_gain: float, until: Callable[[Matching], bool]
    ) -> None:
        """Add launches until the condition holds, or no more of them gain enough."""
        # The first positions of the launches for which nothing helped.
        given_up: set[int] = set()
        remedies = self._another, self._with_suppliers, self._with_stretch, self._with_run_up
        for _ in range(_MAX_ROUNDS):
            room = max_launches - len(self.best.kept)
            if room <= 0 or self._comparisons_left <= 0 or until(self.best):
                return
            count = min(room, 1 + len(self.best.kept) // _KEPT_PER_GROUP_SERVED)
            if not (worst := self._worst_matched(given_up, min_gain)[:count]):
                return
            additions = dict.fromkeys(
                frozenset(position for launches in worst for position in remedy(launches))
                - self.best.kept
                for remedy in remedies
            )
            trials = [
                self._run.match(self.best.kept | added)
                for added in additions
                if 0 < len(added) <= room
            ]
            self._comparisons_left -= sum(trial.comparisons for trial in trials)
            if helpful := [trial for trial in trials if self._gain(trial) >= min_gain]:
                self.best = max(helpful, key=self._gain)
            else:
                given_up.update(launches.positions[0] for launches in worst)

    def add_second_launches(self, max_launches: int) -> None:
        """Keep a kernel's first launch from standing for a large group, if that does no harm.

        It is also cold in what the model does not follow, such as its code and local memory.
        """
        kept = self.best.kept
        large = [group for group in self._run.groups if len(group) >= _LARGE_GROUP]
        large.sort(key=self.share_of, reverse=True)
        seconds = [group[1] for group in large if kept.isdisjoint(group[1:])]
        trial = self._run.match(kept.union(seconds[: max(max_launches - len(kept), 0)]))
        useful = {match.kept for group in trial.matches for match in group}
        trial = self._run.match(kept | useful)
        if _is_good(trial) or (
            _counts_instructions(trial) and trial.distance <= self.best.distance
        ):
            self.best = trial

    def _worst_matched(self, given_up: set[int], min_gain: float) -> list[Alike]:
        """Return the launches that add most to the error in each group, the worst first."""

        def error(match: Match) -> float:
            first, possible_gain = (
                match.launches.positions[0],
                match.launches.share * match.distance,
            )
            is_hopeless = first in given_up or possible_gain < min_gain * self._run.shares[first]
            return 0 if is_hopeless else possible_gain

        worst = sorted((max(group, key=error) for group in self.best.matches), key=error)
        return [match.launches for match in takewhile(error, reversed(worst))]

    def _gain(self, trial: Matching) -> float:
        """Return how much a trial lowers the distance, for the share of the run that it adds."""
        cost = self.share_of(trial.kept - self.best.kept)
        return (self.best.distance - trial.distance) / cost if cost else 0

    def _another(self, launches: Alike) -> list[int]:
        """Return one more of the launches. Those already kept may warm the cache for it."""
        return [position for position in launches.positions if position not in self.best.kept][:1]

    def _with_suppliers(self, launches: Alike) -> list[int]:
        """Return the first of the launches, and those that bring its data into the cache."""
        first = launches.positions[0]
        return [first, *self._run.cache_uses[first].suppliers]

    def _with_stretch(self, launches: Alike) -> list[int]:
        """Return the same with all launches between them, which may evict that data again."""
        ends = self._with_suppliers(launches)
        return [at for at in range(min(ends), max(ends) + 1) if at in self._run.profiles]

    def _with_run_up(self, launches: Alike) -> list[int]:
        """Return the first of the launches and some before it, which may fill the cache."""
        first = launches.positions[0]
        run_up = range(first - len(self.best.kept), first + 1)
        return [position for position in run_up if position in self._run.profiles]
