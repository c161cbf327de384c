"""Matching each launch of a run with the kept launch that is most like it.

A kept launch is judged by how cold it runs in the sample, which need not be how it ran in the full
run. One that matches no launch, not even itself, only warms the cache for later ones.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from tracefix.sampling.cache_model import BySize, CacheModel, CacheUse, Memcpy, differences_by_size
from tracefix.sampling.groups import group_launches
from tracefix.sampling.work import Profile, Work, work_difference

# The share by which a launch's cycles typically change between a warm cache and a cold one.
_COLD_PENALTY = 0.5


class Alike(NamedTuple):
    """Launches that do the same work, and are equally cold in the full run."""

    positions: list[int]
    work: Work
    coldness: BySize
    # Their summed `Run.shares`, and their summed weights.
    share: float
    weight: float


class Match(NamedTuple):
    """Some launches, and the position of the kept launch that stands for them."""

    launches: Alike
    kept: int
    # The relative error in their cycles that the differences suggest.
    distance: float


class Matching(NamedTuple):
    """How well some kept launches stand for a run."""

    kept: frozenset[int]
    # What the cache model predicts for each kept launch in the sample.
    cache_uses: dict[int, CacheUse]
    # The matches of each group.
    matches: list[list[Match]]
    # The mean distance, and the signed relative error in thread instructions.
    distance: float
    instruction_error: float
    # The number of comparisons that it took.
    comparisons: int


class Run:
    """The launches to be sampled, by their positions in the kernel list."""

    def __init__(
        self, profiles: Mapping[int, Profile], weights: Mapping[int, float], memcpys: list[Memcpy]
    ) -> None:
        """`weights` says how many times each launch counts."""
        self.profiles, self.weights = profiles, weights
        instructions = {
            position: weights[position] * profile.work.thread_instructions
            for position, profile in profiles.items()
        }
        self._instructions = sum(instructions.values()) or 1
        total_weight = sum(weights.values()) or 1
        # Each launch's likely share of the cycles. Small launches all take about as long, and
        # large ones take time in proportion to their instructions.
        self.shares = {
            position: (weights[position] / total_weight + count / self._instructions) / 2
            for position, count in instructions.items()
        }
        footprints = {position: profile.footprint for position, profile in profiles.items()}
        self._cache = CacheModel(footprints, memcpys)
        self.cache_uses = self._cache.run(profiles)
        works = {position: profile.work for position, profile in profiles.items()}
        self.groups = group_launches(works)
        self._alike = list(map(self._split, self.groups))

    def _split(self, group: list[int]) -> list[Alike]:
        """Split a group, so that the many equal launches of a long run are matched only once."""
        parts: dict[tuple[Work, BySize], list[int]] = {}
        for position in group:
            coldness = self.cache_uses[position].coldness
            parts.setdefault((self.profiles[position].work, coldness), []).append(position)
        return [
            Alike(
                positions,
                work,
                coldness,
                share=sum(self.shares[position] for position in positions),
                weight=sum(self.weights[position] for position in positions),
            )
            for (work, coldness), positions in parts.items()
        ]

    def match(self, kept: frozenset[int]) -> Matching:
        """Match every launch with one of `kept`, which must have a launch of each group."""
        uses = self._cache.run(kept)
        matches, comparisons = [], 0
        for group, parts in zip(self.groups, self._alike, strict=True):
            # Of equal candidates the last is taken, because it is furthest from the cold start.
            candidates = {
                (self.profiles[position].work, uses[position].coldness): position
                for position in sorted(kept.intersection(group))
            }
            matches.append([_nearest(launches, candidates) for launches in parts])
            comparisons += len(parts) * len(candidates)
        distance = surplus = 0.0
        for launches, position, apart in (match for group in matches for match in group):
            distance += launches.share * apart
            counted = self.profiles[position].work.thread_instructions
            surplus += launches.weight * (counted - launches.work.thread_instructions)
        return Matching(kept, uses, matches, distance, surplus / self._instructions, comparisons)


def _nearest(launches: Alike, candidates: dict[tuple[Work, BySize], int]) -> Match:
    distances = {
        position: work_difference(launches.work, work)
        + _COLD_PENALTY * _coldness_difference(launches.coldness, coldness)
        for (work, coldness), position in candidates.items()
    }
    nearest = min(distances, key=distances.__getitem__)
    return Match(launches, nearest, distances[nearest])


def _coldness_difference(one: BySize, other: BySize) -> float:
    """Return the root mean square over the cache sizes, since any of them may be simulated."""
    if one == other:
        return 0
    differences = differences_by_size(one, other)
    return math.hypot(*differences) / math.sqrt(len(differences))
