"""A model of the L2 cache between launches, which says how cold each launch runs.

A sample should suit any GPU configuration, so the model covers several cache sizes at once. Data
is in a cache if the distinct bytes touched since its last use, its reuse distance, fit there.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tracefix.trace.footprint import SECTOR_BYTES, Footprint, ranges

CACHE_SIZES = tuple(mib << 20 for mib in (1, 2, 4, 8, 16, 32, 64, 128))
Range = tuple[int, int]
_NEVER_USED = -1
_ALL_MISS = (1.0,) * len(CACHE_SIZES)


class Memcpy(NamedTuple):
    """A copy of at least one byte to the GPU."""

    # The position of the launch that follows it.
    before: int
    address: int
    size: int


class CacheUse(NamedTuple):
    """What the model predicts for one launch."""

    # For each cache size, the share of the loads that miss, from 0 to 1 in steps of 0.01.
    coldness: tuple[float, ...]
    # For each cache size, the number of loaded and stored sectors that miss.
    missed_sectors: tuple[float, ...]
    # The positions of the launches that last used the data which this one finds in some cache.
    suppliers: tuple[int, ...]


class _LastUses:
    """For each address, the step that last used it. Steps count from 0."""

    def __init__(self, steps: int) -> None:
        # The addresses from `_starts[i]` up to the next start were last used in `_steps[i]`.
        self._starts = [0]
        self._steps = [_NEVER_USED]
        # A Fenwick tree of the bytes that each step was the last to use.
        self._tree = [0] * (steps + 1)

    def within(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the step and the size of each part of a range."""
        first, after = bisect_right(self._starts, start) - 1, bisect_left(self._starts, end)
        bounds = [start, *self._starts[first + 1 : after], end]
        for index, step in enumerate(self._steps[first:after]):
            yield step, bounds[index + 1] - bounds[index]

    def bytes_since(self, step: int) -> int:
        """Return the distinct bytes that this step and the later ones have used."""
        total, index = 0, step + 1
        while index < len(self._tree):
            total += self._tree[index]
            index += index & -index
        return total

    def use(self, used: Sequence[Range], step: int) -> None:
        """Record that a step has used these ranges."""
        changes: Counter[int] = Counter()
        for start, end in used:
            for earlier, size in self.within(start, end):
                changes[earlier] -= size
            changes[step] += end - start
            first, after = bisect_left(self._starts, start), bisect_right(self._starts, end)
            self._steps[first:after] = step, self._steps[after - 1]
            self._starts[first:after] = start, end
        for changed, size in changes.items():
            index = changed + 1
            while index > 0:
                self._tree[index] += size
                index -= index & -index


def _miss_chances(reuse_distance: int) -> tuple[float, ...]:
    """Return the chance of a miss for each cache size.

    It rises from 0 at half the size to 1 at twice the size, because real caches are not fully
    associative, and the order of accesses within a launch is unknown.
    """
    octaves = (math.log2(reuse_distance / size) for size in CACHE_SIZES)
    return tuple(min(max((octave + 1) / 2, 0.0), 1.0) for octave in octaves)


def _whole_sectors(start: int, end: int) -> Range:
    return start + -start % SECTOR_BYTES, end - end % SECTOR_BYTES


def _covering_sectors(start: int, end: int) -> Range:
    return start - start % SECTOR_BYTES, end + -end % SECTOR_BYTES


def _predict(footprint: Footprint, cache: _LastUses, positions: Sequence[int]) -> CacheUse:
    chances = {_NEVER_USED: _ALL_MISS}

    def missed_bytes(start: int, end: int) -> list[float]:
        missed = [0.0] * len(CACHE_SIZES)
        for step, size in cache.within(start, end):
            if step not in chances:
                chances[step] = _miss_chances(cache.bytes_since(step))
            if chances[step][0]:
                missed = [
                    so_far + size * p for so_far, p in zip(missed, chances[step], strict=True)
                ]
        return missed

    loads = list(ranges(footprint.loads))
    sizes = [end - start for start, end in loads]
    load_misses = [missed_bytes(*load) for load in loads]
    suppliers = sorted(positions[step] for step, chance in chances.items() if chance[-1] < 1)
    store_misses = [missed_bytes(*_covering_sectors(*store)) for store in ranges(footprint.stores)]
    indexes = range(len(CACHE_SIZES))
    return CacheUse(
        tuple(_coldness([missed[i] for missed in load_misses], sizes) for i in indexes),
        tuple(
            sum(missed[i] for missed in load_misses + store_misses) / SECTOR_BYTES for i in indexes
        ),
        tuple(suppliers),
    )


def _coldness(missed: list[float], sizes: list[int]) -> float:
    """Return the mean of the share of bytes that miss, and the share of ranges that do.

    The first decides the time of a large kernel, and the second that of a small one, which waits
    as long for a scalar as for an array.
    """
    if not any(missed):
        return 0.0
    by_range = sum(part / size for part, size in zip(missed, sizes, strict=True)) / len(sizes)
    return round((sum(missed) / sum(sizes) + by_range) / 2, 2)


def replay(footprints: Mapping[int, Footprint], memcpys: Sequence[Memcpy]) -> dict[int, CacheUse]:
    """Run launches through an empty cache, and return the prediction for each.

    `footprints` has the launches by their rising positions. Whether a memcpy fills the cache
    depends on the simulator, so each prediction lists the cache sizes without and then with that.
    """
    without = _replay(footprints, [])
    with_memcpys = _replay(footprints, memcpys) if memcpys else without
    return {
        position: CacheUse(
            use.coldness + with_memcpys[position].coldness,
            use.missed_sectors + with_memcpys[position].missed_sectors,
            use.suppliers,
        )
        for position, use in without.items()
    }


def _replay(footprints: Mapping[int, Footprint], memcpys: Sequence[Memcpy]) -> dict[int, CacheUse]:
    positions = list(footprints)
    copied: list[list[Range]] = [[] for _ in range(len(positions) + 1)]
    for before, address, size in memcpys:
        copied[bisect_left(positions, before)].append(_covering_sectors(address, address + size))
    cache, uses = _LastUses(len(positions)), {}
    for step, (position, footprint) in enumerate(footprints.items()):
        cache.use(copied[step], step)
        uses[position] = _predict(footprint, cache, positions)
        # A load still misses on a sector that was only partly stored.
        stored = (_whole_sectors(*store) for store in ranges(footprint.stores))
        cache.use([*ranges(footprint.loads), *(r for r in stored if r[0] < r[1])], step)
    return uses
