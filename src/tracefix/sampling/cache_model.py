"""A model of the L2 cache between launches, which says how cold each launch runs.

A sample should suit any GPU configuration, so the model covers several cache sizes at once. Data
is in a cache if the distinct bytes touched since its last use, its reuse distance, fit there.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tracefix.sampling.last_uses import NEVER_USED, LastUses, Range
from tracefix.trace.footprint import SECTOR_BYTES, Footprint, ranges
from tracefix.trace.weights import CACHE_SIZES

# One value for each of CACHE_SIZES.
BySize = tuple[float, ...]
# Queues hide the write-backs of a launch that touches much less than this.
_HIDDEN_BYTES = 32 << 10


class Memcpy(NamedTuple):
    """A copy of at least one byte to the GPU."""

    # The position of the launch that follows it.
    before: int
    address: int
    size: int


class CacheUse(NamedTuple):
    """What the model predicts for one launch.

    Whether a memcpy fills the cache depends on the simulator. So if a run has memcpys, the first
    two fields have their values by cache size without that, and then again with it.
    """

    # How much the launch depends on DRAM, in steps of 0.01: the share of its loads that miss, plus
    # the share of its data that forces a write-back.
    coldness: BySize
    # The number of loaded and stored sectors that miss.
    missed_sectors: BySize
    # The positions of the launches that last used the data which this one finds in some cache.
    suppliers: tuple[int, ...]


def differences_by_size(one: BySize, other: BySize) -> list[float]:
    """Return the differences in a field of `CacheUse`, whichever way memcpys are simulated."""
    differences = [abs(mine - theirs) for mine, theirs in zip(one, other, strict=True)]
    sizes = len(CACHE_SIZES)
    return list(map(max, differences[:sizes], differences[-sizes:]))


class CacheModel:
    """Predicts the cache misses of a run, and of any sample of it."""

    def __init__(self, footprints: Mapping[int, Footprint], memcpys: Sequence[Memcpy]) -> None:
        """`footprints` has the run's launches by their positions."""
        self._footprints, self._memcpys = footprints, memcpys
        touched = sum(footprint.size for footprint in footprints.values())
        stored = sum(end - start for f in footprints.values() for start, end in ranges(f.stores))
        # The chance that evicted data has to be written back.
        self._dirty_share = stored / (touched or 1)

    def run(self, positions: Iterable[int]) -> dict[int, CacheUse]:
        """Run these launches through an empty cache, and return the prediction for each."""
        positions = sorted(positions)
        without = self._run(positions, [])
        if not self._memcpys:
            return without
        return {
            position: CacheUse(
                without[position].coldness + use.coldness,
                without[position].missed_sectors + use.missed_sectors,
                without[position].suppliers,
            )
            for position, use in self._run(positions, self._memcpys).items()
        }

    def _run(self, positions: list[int], memcpys: Sequence[Memcpy]) -> dict[int, CacheUse]:
        copied: list[list[Range]] = [[] for _ in range(len(positions) + 1)]
        for before, address, size in memcpys:
            copied[bisect_left(positions, before)].append(_covering(address, address + size))
        cache, uses = LastUses(len(positions)), {}
        for step, position in enumerate(positions):
            footprint = self._footprints[position]
            cache.use(copied[step], step)
            uses[position] = self._predict(footprint, cache, positions)
            cache.use(_readable_afterwards(footprint), step)
        return uses

    def _predict(self, footprint: Footprint, cache: LastUses, positions: list[int]) -> CacheUse:
        chances = {NEVER_USED: (1.0,) * len(CACHE_SIZES)}

        def missed_bytes(start: int, end: int) -> list[float]:
            missed = [0.0] * len(CACHE_SIZES)
            for step, size in cache.within(start, end):
                if step not in chances:
                    chances[step] = _overflow_chances(cache.bytes_since(step))
                if chances[step][0]:
                    missed = [m + size * p for m, p in zip(missed, chances[step], strict=True)]
            return missed

        loads = list(ranges(footprint.loads))
        load_sizes = [end - start for start, end in loads]
        load_misses = [missed_bytes(*load) for load in loads]
        suppliers = sorted(positions[step] for step, chance in chances.items() if chance[-1] < 1)
        misses = load_misses + [missed_bytes(*_covering(*s)) for s in ranges(footprint.stores)]

        size = footprint.size
        coldness, missed_sectors = [], []
        for index, is_full in enumerate(_overflow_chances(cache.bytes_since(0) + size // 2)):
            missed = sum(each[index] for each in misses)
            written_back = is_full * self._dirty_share * missed / (size + _HIDDEN_BYTES)
            cold_loads = _cold_share([each[index] for each in load_misses], load_sizes)
            coldness.append(round(cold_loads + written_back, 2))
            missed_sectors.append(missed / SECTOR_BYTES)
        return CacheUse(tuple(coldness), tuple(missed_sectors), tuple(suppliers))


def _overflow_chances(distinct_bytes: int) -> BySize:
    """Return the chance that so much data evicts what came before it, for each cache size.

    It rises from 0 at half the size to 1 at twice the size, because real caches are not fully
    associative, and the order of accesses within a launch is unknown.
    """
    octaves = (math.log2(max(distinct_bytes, 1) / size) for size in CACHE_SIZES)
    return tuple(min(max((octave + 1) / 2, 0.0), 1.0) for octave in octaves)


def _cold_share(missed: list[float], sizes: list[int]) -> float:
    """Return the mean of the share of bytes that miss, and the share of ranges that do.

    The first decides the time of a large kernel, and the second that of a small one, which waits
    as long for a scalar as for an array.
    """
    if not any(missed):
        return 0.0
    by_range = sum(part / size for part, size in zip(missed, sizes, strict=True)) / len(sizes)
    return (sum(missed) / sum(sizes) + by_range) / 2


def _covering(start: int, end: int) -> Range:
    """Return a range rounded out to sectors."""
    return start - start % SECTOR_BYTES, end + -end % SECTOR_BYTES


def _readable_afterwards(footprint: Footprint) -> list[Range]:
    """Return what a launch leaves in the cache. A load still misses on a partly stored sector."""
    stored = (
        (start + -start % SECTOR_BYTES, end - end % SECTOR_BYTES)
        for start, end in ranges(footprint.stores)
    )
    return [*ranges(footprint.loads), *((start, end) for start, end in stored if start < end)]
