"""The summary of a kernel's addresses."""

import random

import pytest

from tests.support.launches import BASE, EXIT, FADD, load, local, store, uneven_blocks
from tests.support.traces import LAYOUTS, kernel, one_warp
from tracefix.trace.footprint import counts, numbers, ranges, read_footprint
from tracefix.trace.reader import KernelFile, open_kernel_file

SHARED = 0x7F0010000000


@pytest.fixture
def footprint_of(tmp_path):
    def read(text):
        (path := tmp_path / "kernel-1.traceg").write_bytes(text)
        with open_kernel_file(KernelFile(path.name, str(path), 0, None)) as opened:
            return read_footprint(opened)

    return read


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_loads_are_rounded_to_sectors_and_stores_are_not(footprint_of, layout, line_end):
    warps = [[load(BASE + 4), store(BASE + 1028), EXIT], [load(BASE + 128), EXIT]]
    found = footprint_of(kernel([warps], layout).replace(b"\n", line_end))
    assert list(ranges(found.loads)) == [(BASE, BASE + 256)]
    assert list(ranges(found.stores)) == [(BASE + 1028, BASE + 1156)]
    assert (found.sector_accesses, found.longest_warp, found.unknown_share) == (14, 3, 0)


def test_shared_and_local_memory_are_not_in_the_ranges(footprint_of):
    lines = [load(SHARED, 128, "LDS"), load(SHARED, 4, "LD.E"), load(64, 0, "LDL"), EXIT]
    found = footprint_of(one_warp(lines))
    assert (found.size, found.bank_passes, found.sector_accesses) == (0, 32 + 1, 4)


@pytest.mark.parametrize(
    ("opcode", "stride", "accesses", "passes"),
    [
        ("LDG.E", 0, 1, 1),
        ("LDG.E", 32, 32, 8),
        ("LDG.E", 128, 32, 32),
        ("ATOMG.E.ADD", 4, 4, 1),
        ("ATOMG.E.ADD", 0, 32, 1),
    ],
)
def test_conflicts_in_the_l1_cache_and_between_atomics(
    footprint_of, opcode, stride, accesses, passes
):
    found = footprint_of(one_warp([load(BASE, stride, opcode), EXIT]))
    assert (found.sector_accesses, found.bank_passes) == (accesses, passes)


@pytest.mark.parametrize(
    ("warps", "sectors"),
    [
        ([[local("LDL", 0), local("LDL", 0)]], 4),
        ([[local("LDL.U8", 0, "00000100")]], 1),
        ([[local("LDL", 0), local("STL", 0)]], 4),
        ([[local("STL", 0), local("LDL", 0)]], 0),
        ([[local("STL.64", 0), local("LDL.128", 0)]], 8),
        ([[local("STL.U8", 0), local("LDL.U8", 0)]], 4),
        ([[local("STL", 0, "000001ff"), local("LDL", 0, "000001ff")]], 1),
        ([[local("STL", 0, "0000000f"), local("STL", 0, "fffffff0"), local("LDL", 0)]], 0),
        ([[local("STL", 0)], [local("LDL", 0)]], 4),
        ([[local("STL", 0), load(0xFFFC00, 4, "LDL")]], 31),
    ],
)
def test_local_sectors_that_are_loaded_before_all_of_them_is_stored(footprint_of, warps, sectors):
    found = footprint_of(kernel([[[*lines, EXIT] for lines in warps]]))
    assert (found.unstored_sectors, found.unknown_share) == (sectors, bool(sectors))


def test_each_thread_block_has_its_own_l1_caches(footprint_of):
    # Two passes over 16 KiB, of which the second misses only in the smallest cache.
    warp = [*(load(BASE + 1024 * (n % 16), 32) for n in range(32)), store(0), EXIT]
    found = footprint_of(kernel([[warp]] * 3))
    assert counts(found.l1_load_misses) == (3 * 1024, 3 * 512, 3 * 512)
    assert counts(found.l1_misses) == (3 * 1028, 3 * 516, 3 * 516)


def test_shared_sectors_are_counted_by_the_distance_between_their_thread_blocks(footprint_of):
    accesses = {0: store, 1: load, 4: load, 6: store, 5000: load}
    blocks = [[[accesses[n](BASE)] * 2 if n in accesses else [EXIT]] for n in range(5001)]
    assert counts(footprint_of(kernel(blocks)).shared_sectors) == (4, 8, *[0] * 9, 4)


def test_a_thread_block_starts_after_its_share_of_the_earlier_ones(footprint_of):
    found = footprint_of(uneven_blocks({4}, [FADD] * 99, [FADD] * 15, blocks=5))
    assert numbers(found.finish_times) == tuple(100 + 64 / 4**n for n in range(1, 7))


def test_a_tma_transfer_is_marked_as_unknown(footprint_of):
    transfer = f"0010 00000001 0 UTMALDG.2D 0 4 0x00000400 0 64 0 4 {BASE:#x} 2 32"
    found = footprint_of(one_warp([transfer, EXIT], layout="6"))
    assert list(ranges(found.loads)) == [(BASE, BASE + 32)] and found.unknown_share == 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_text_gives_sorted_ranges(footprint_of, layout):
    generator = random.Random(layout)
    opcodes = "LDG.E.128", "LD.E", "ST.E.U8", "LDS", "LDL", "RED.E.ADD", "LDGSTS.E"
    addresses = 0, BASE, SHARED, (1 << 62) - 4, (1 << 64) - 4
    lines = [
        load(generator.choice(addresses), generator.choice([0, -8, 1 << 30]), opcode)
        for opcode in opcodes * 20
    ]
    text = bytearray(one_warp(lines, layout=layout))
    for at in generator.sample(range(text.index(b"insts"), len(text)), 100):
        text[at] = generator.choice(b"09f -\r\n\0\xff")
    found = footprint_of(bytes(text[:-30]))
    for packed in (found.loads, found.stores):
        bounds = [bound for each in ranges(packed) for bound in each]
        assert bounds and bounds == sorted(set(bounds))


@pytest.mark.parametrize("lines", [3, 300, 5000])
def test_scattered_loads_are_covered_by_a_bounded_number_of_ranges(footprint_of, lines):
    starts = random.Random(lines).choices(range(BASE, BASE + (1 << 30), 32), k=lines)
    sectors = {start + lane * 4096 for start in starts for lane in range(32)}
    found = footprint_of(one_warp([*(load(start, 4096) for start in starts), EXIT]))
    covered = list(ranges(found.loads))
    assert len(covered) == min(len(sectors), 256) and found.sector_accesses == 32 * lines
    assert all(any(start <= at < end for start, end in covered) for at in starts)
    if lines < 5000:  # With more, some gaps are closed on the way and are not counted.
        assert found.size - found.gap_bytes == 32 * len(sectors)
    assert (found.unknown_share > 0.5) == (lines > 3)
