"""The model of the L2 cache, and the search for a sample on runs that outgrow a cache."""

import random
import struct

from tracefix.sampling.cache_model import CacheModel, Memcpy
from tracefix.sampling.evidence import evidence_by_kept, members_by_kept
from tracefix.sampling.last_uses import NEVER_USED, LastUses
from tracefix.sampling.matching import Run
from tracefix.sampling.search import choose_sample
from tracefix.sampling.work import Profile, Work
from tracefix.trace.footprint import Footprint
from tracefix.trace.weights import CACHE_SIZES

MIB = 1 << 20


def touching(loads=(), stores=()):
    packed = (struct.pack(f"{len(r)}Q", *r) for r in (loads, stores))
    return Footprint(*packed, 0, 0, 0, 0, 1, 0, *[b""] * 6)


def predict(*footprints, memcpys=()):
    return CacheModel(dict(enumerate(footprints)), memcpys).run(range(len(footprints)))


def sample_of(footprints):
    """The kept launches, and the mean cache mismatch at each size."""
    work = Work(("k", (1, 1, 1), (32, 1, 1), 0), 100, (10,), 10, 0, 10, 10, (), (), (), b"", b"")
    profiles = {at: Profile(work, footprint) for at, footprint in enumerate(footprints)}
    run = Run(profiles, dict.fromkeys(profiles, 1), [])
    matching = choose_sample(run)
    members = members_by_kept(run, matching)
    evidence = evidence_by_kept(run, matching, members)
    mismatches = [
        sum(len(members[at]) * evidence[at].cache_mismatch[size] for at in members) / len(profiles)
        for size in range(len(CACHE_SIZES))
    ]
    return sorted(matching.kept), mismatches


def test_last_uses_agree_with_a_plain_list():
    generator, uses, plain = random.Random(1), LastUses(60), [NEVER_USED] * 100
    for step in range(60):
        used = [sorted(generator.sample(range(101), 2)) for _ in range(generator.randrange(3))]
        uses.use(used, step)
        for start, end in used:
            plain[start:end] = [step] * (end - start)
        start, end = sorted(generator.sample(range(101), 2))
        assert [s for s, size in uses.within(start, end) for _ in range(size)] == plain[start:end]
        since = generator.randint(0, step)
        assert uses.bytes_since(since) == sum(last >= since for last in plain)


def test_data_stays_only_in_caches_that_hold_all_that_came_between():
    uses = predict(touching((0, 64)), touching((MIB, 5 * MIB)), touching((0, 64)))
    assert uses[2].coldness == (1, 1, 1, 0.5, 0, 0, 0, 0, 0) and uses[2].suppliers == (0,)


def test_a_partly_stored_sector_still_misses():
    uses = predict(touching(stores=(0, 36)), touching((0, 64)))
    assert set(uses[1].missed_sectors) == {1}


def test_a_memcpy_may_or_may_not_fill_the_cache():
    uses = predict(touching((0, 64)), memcpys=[Memcpy(0, 0, 64)])
    assert uses[0].coldness == (1,) * len(CACHE_SIZES) + (0,) * len(CACHE_SIZES)


def test_a_sample_keeps_the_launches_that_evict_data_in_the_full_run():
    layers = [touching((layer * MIB, (layer + 1) * MIB)) for layer in range(12)]
    kept, mismatches = sample_of(layers * 30)
    assert 12 < len(kept) <= 24 and max(mismatches) < 0.02


def test_a_sample_fills_the_cache_for_launches_that_force_write_backs():
    stream = [touching(stores=(at * MIB // 4, (at + 1) * MIB // 4)) for at in range(60)]
    kept, mismatches = sample_of(stream)
    assert len(kept) <= 24 and mismatches[CACHE_SIZES.index(MIB)] < 0.05
