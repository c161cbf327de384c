"""Recording what each kept launch stands for, and how far it is from those launches."""

from itertools import takewhile

from tracefix.sampling.cache_model import CACHE_SIZES
from tracefix.sampling.matching import Matching, Run, coldness_difference
from tracefix.sampling.work import work_difference
from tracefix.trace.weights import Evidence


def members_by_kept(run: Run, matching: Matching) -> dict[int, list[int]]:
    """Return the positions that each kept launch stands for, in the order of the kept launches."""
    members: dict[int, list[int]] = {position: [] for position in sorted(matching.kept)}
    for match in (match for group in matching.matches for match in group):
        for position in match.launches.positions:
            # A launch that runs as it did in the full run is its own best match.
            use = matching.cache_uses.get(position)
            is_faithful = use and use.coldness == run.cache_uses[position].coldness
            members[position if is_faithful else match.kept].append(position)
    return members


def evidence_by_kept(
    run: Run, matching: Matching, members: dict[int, list[int]]
) -> dict[int, Evidence]:
    """Return the evidence for each kept launch."""
    # Until the first launch is left out, the sample is the full run.
    unchanged = set(takewhile(matching.kept.__contains__, run.profiles))
    return {
        kept: _evidence(run, matching, kept, positions, kept in unchanged)
        for kept, positions in members.items()
    }


def _evidence(
    run: Run, matching: Matching, kept: int, positions: list[int], is_unchanged: bool
) -> Evidence:
    work, use = run.profiles[kept].work, matching.cache_uses[kept]
    instructions = work_mismatch = cache_mismatch = access_mismatch = miss_mismatch = 0.0
    for position in positions:
        other, footprint = run.profiles[position]
        instructions += other.thread_instructions
        if position == kept and is_unchanged:
            continue
        other_use, unknown = run.cache_uses[position], footprint.unknown_share
        work_mismatch += work_difference(work, other) / len(positions)
        colder = max(coldness_difference(use.coldness, other_use.coldness), unknown)
        cache_mismatch += colder / len(positions)
        access_mismatch += max(
            abs(work.sector_accesses - other.sector_accesses),
            abs(work.sectors - other.sectors),
            unknown * other.sector_accesses,
        )
        misses = zip(use.missed_sectors, other_use.missed_sectors, strict=True)
        miss_mismatch += max(abs(own - theirs) for own, theirs in misses) + unknown * other.sectors
    return Evidence(
        instructions,
        work_mismatch,
        cache_mismatch,
        access_mismatch,
        miss_mismatch,
        expected_misses=use.missed_sectors[len(CACHE_SIZES) - 1],
    )
