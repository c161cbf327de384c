"""Recording what each kept launch stands for, and how far it is from those launches."""

from itertools import takewhile

from tracefix.sampling.cache_model import differences_by_size
from tracefix.sampling.matching import Matching, Run
from tracefix.sampling.work import access_difference, work_difference
from tracefix.trace.weights import CACHE_SIZES, Evidence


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
    own_unknown = run.profiles[kept].footprint.unknown_share
    work_mismatch = access_mismatch = 0.0
    cache_mismatch, miss_mismatch = [0.0] * len(CACHE_SIZES), [0.0] * len(CACHE_SIZES)
    for position in positions:
        if position == kept and is_unchanged:
            continue
        other, footprint = run.profiles[position]
        other_use, unknown = run.cache_uses[position], max(footprint.unknown_share, own_unknown)
        work_mismatch += work_difference(work, other) / len(positions)
        access_mismatch += access_difference(work, other)
        for index, colder in enumerate(differences_by_size(use.coldness, other_use.coldness)):
            cache_mismatch[index] += max(colder, unknown) / len(positions)
        misses = differences_by_size(use.missed_sectors, other_use.missed_sectors)
        for index, difference in enumerate(misses):
            miss_mismatch[index] += max(difference, other.sectors if unknown else 0)
    return Evidence(
        instructions=sum(run.profiles[position].work.thread_instructions for position in positions),
        work_mismatch=work_mismatch,
        access_mismatch=access_mismatch,
        cache_mismatch=tuple(cache_mismatch),
        miss_mismatch=tuple(miss_mismatch),
        expected_misses=use.missed_sectors[: len(CACHE_SIZES)],
    )
