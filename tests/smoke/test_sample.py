"""What the sample has, without running anything."""

import lzma
import random
from itertools import count

import pytest

from tests.support.hopper import clustered, program, ring
from tests.support.traces import (
    MEMCPY,
    POST_EXIT_WARP,
    VALID,
    VALID_WARP,
    folder,
    kernel,
    rules_of,
    text_of,
)
from tools.differential.edits import KERNEL_EDITS
from tracefix import api
from tracefix.parallel import runner
from tracefix.simulators.gpu_config import parse_gpu_config
from tracefix.smoke.features import MAX_VARIANTS
from tracefix.smoke.notices import untested
from tracefix.smoke.sample import read_lists, write_sample
from tracefix.trace.folder import Folder

RARE_WARP = [VALID_WARP[0], "0010 ffffffff 1 R2 DADD 2 R4 R6 0", VALID_WARP[-1]]
SIX_BLOCKS = kernel([[VALID_WARP] * 2] * 6)


@pytest.fixture
def sample(tmp_path):
    folders = (tmp_path / f"part-{number}" for number in count())

    def write(path, gpu=None, jobs=1):
        with runner.Runner([], jobs=jobs) as tasks:
            return write_sample(Folder(path), read_lists(Folder(path)), gpu, tasks, folders)

    return write


def of_kernels(sample):
    return [part for part in sample.parts if part.kind != "list"]


def places(sample):
    return [(part.source, part.block) for part in of_kernels(sample)]


def text(part):
    return text_of(part.folder / part.launches[0])


def lists(sample):
    parts = (part for part in sample.parts if part.kind == "list" and not part.refusal)
    return [(part.folder / "kernelslist.g").read_bytes().decode() for part in parts]


def in_block(number, old, new, original=SIX_BLOCKS):
    at = original.index(b"#BEGIN_TB\n\nthread block = %d," % number)
    return original[:at] + original[at:].replace(old, new, 1)


def test_launches_that_differ_only_in_name_grid_and_stream_need_one_block(tmp_path, sample):
    other = kernel([[VALID_WARP] * 2] * 3, name="other", number=2, cuda_stream_id=5)
    taken = sample(folder(tmp_path / "t", SIX_BLOCKS, other))
    assert places(taken) == [("kernel-1.traceg", (0, 0, 0))]
    assert text(taken.parts[0]) == kernel([[VALID_WARP] * 2])


@pytest.mark.parametrize(
    "values",
    [{"nregs": 40}, {"shmem": 64}, {"binary_version": 75}, {"layout": "5"}, {"kernel_id": " 2"}],
)
def test_each_distinct_header_is_sampled(tmp_path, sample, values):
    assert len(places(sample(folder(tmp_path / "t", VALID, kernel(**values))))) == 2


@pytest.mark.parametrize("warp", [RARE_WARP, POST_EXIT_WARP, VALID_WARP[:-1], VALID_WARP[-1:], []])
def test_a_rare_instruction_or_warp_brings_its_block(tmp_path, sample, warp):
    blocks = [[VALID_WARP] * 2] * 4 + [[VALID_WARP, warp], [VALID_WARP] * 2]
    taken = sample(folder(tmp_path / "t", SIX_BLOCKS, kernel(blocks), SIX_BLOCKS))
    (part,) = [part for part in taken.parts if part.block == (4, 0, 0)]
    assert part.source == "kernel-2.traceg"
    assert text(part) == kernel([[VALID_WARP, warp]])
    original = kernel(blocks).splitlines()
    assert original[part.original_line(len(text(part).splitlines())) - 1] == b"#END_TB"
    assert (
        original[part.original_line(text(part).splitlines().index(b"#BEGIN_TB") + 3) - 1]
        == b"thread block = 4,0,0"
    )


@pytest.mark.parametrize("suffix", [".traceg", ".traceg.xz"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"FADD 2", b"FADD x"),
        (b"insts = 5", b"insts = 4"),
        (b"warp = 1", b"warp = 7"),
        (b"warp = 1", b"# A comment\nwarp = 1"),
        (b"#END_TB\n", b"#END_TB\n#END_TB\n"),
        (b"#END_TB\n\n#BEGIN_TB", b"#END_TB\ntext\n#BEGIN_TB"),
        (b"#END_TB\n\n#BEGIN_TB", b"\n\n#BEGIN_TB"),
        (b"EXIT 0 0 \n", b"EXIT 0 0 \r\n"),
    ],
)
def test_damage_is_copied_as_it_is(tmp_path, sample, old, new, suffix):
    taken = sample(folder(tmp_path / "t", in_block(3, old, new), suffix=suffix))
    wanted = b"\n\n#END_TB\n" if new.endswith(b"#END_TB\n#END_TB\n") else new.lstrip(b"#END_TB")
    assert any(wanted in text(part) for part in of_kernels(taken))
    assert any(not api.check(part.folder).ok for part in of_kernels(taken))
    assert all(text(part).count(b"#BEGIN_TB") <= 2 for part in of_kernels(taken))


@pytest.mark.parametrize(
    ("damaged", "grid", "blocks"),
    [
        (SIX_BLOCKS.replace(b"(6,1,1)", b"(9,1,1)"), b"(2,1,1)", 1),
        (SIX_BLOCKS.replace(b"(6,1,1)", b"(4,1,1)"), b"(1,1,1)", 2),
        (SIX_BLOCKS[:-40], b"(1,1,1)", 1),
        (SIX_BLOCKS[:-1], b"(1,1,1)", 1),
    ],
    ids=["too few blocks", "too many", "truncated", "no final newline"],
)
def test_the_end_of_a_kernel_stays_wrong_in_the_same_way(tmp_path, sample, damaged, grid, blocks):
    last = text(of_kernels(sample(folder(tmp_path / "t", damaged)))[-1])
    assert b"-grid dim = " + grid in last
    assert last.count(b"#BEGIN_TB") == blocks
    assert last.endswith(damaged[-30:])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        SIX_BLOCKS.replace(b"(6,1,1)", b"six"),
        lzma.compress(SIX_BLOCKS)[:-4],
    ],
    ids=["empty", "unreadable grid", "damage only in the container"],
)
def test_a_file_that_no_excerpt_can_stand_for_is_given_whole(tmp_path, sample, content):
    parts = sample(folder(tmp_path / "t", content)).parts
    (part,) = [part for part in parts if part.kind == "file"]
    assert (part.folder / "kernel-1.traceg").read_bytes() == content


def test_only_the_numbers_of_the_grid_change(tmp_path, sample):
    spelt = SIX_BLOCKS.replace(b"-grid dim = (6,1,1)", b"-grid dim = (3, 2, 1) # 6 blocks\r")
    taken = sample(folder(tmp_path / "t", spelt))
    assert b"-grid dim = (1, 1, 1) # 6 blocks\r\n" in text(taken.parts[0])


@pytest.mark.parametrize("kind", KERNEL_EDITS)
def test_a_kernel_with_errors_has_a_sample_with_errors(tmp_path, sample, kind):
    # A block's id is only a label, which the sample changes.
    options = {"sim": "1.3", "ignore": ["block-id"]}
    for seed in range(4):
        mutant = KERNEL_EDITS[kind](SIX_BLOCKS, random.Random(seed))
        path = folder(tmp_path / str(seed), SIX_BLOCKS, mutant)
        sampled = (api.check(part.folder, **options).ok for part in of_kernels(sample(path)))
        assert all(sampled) == api.check(path, **options).ok, seed


def test_endless_damage_is_limited_and_counted(tmp_path, sample):
    kernels = [in_block(3, b"FADD 2", b"FADD x%d" % n) for n in range(MAX_VARIANTS + 5)]
    taken = sample(folder(tmp_path / "t", *kernels))
    assert [block for _, block in places(taken)].count((3, 0, 0)) == MAX_VARIANTS
    assert taken.left_out == 5
    assert "5 irregular places" in next(untested(Folder(tmp_path), taken.left_out, False))


def test_a_kernel_whose_lines_are_all_unreadable_is_not_taken_for_covered(tmp_path, sample):
    unreadable = kernel([[VALID_WARP] * 12] * 20).replace(b" ffffffff ", b" mask ")
    assert sample(folder(tmp_path / "t", unreadable)).left_out


def test_the_sample_is_the_same_for_any_number_of_jobs(shared, sample, monkeypatch):
    monkeypatch.setattr(runner, "MIN_POOL_BYTES", 0)
    path = shared("zoo/grouped")
    assert places(sample(path, jobs=1)) == places(sample(path, jobs=3))


@pytest.mark.parametrize("container", ["text", "tracez"])
def test_a_cluster_stays_whole(tmp_path, sample, container):
    original = clustered(ring(4), grid=(4, 2, 1), cluster=(2, 2, 1))
    path = folder(tmp_path / "text-source", in_block(3, b"MOV", b"S2R", original))
    api.convert(path, tmp_path / "t", to=container)
    parts = of_kernels(sample(tmp_path / "t"))
    assert (parts[-1].kind, parts[-1].block) == ("cluster", (3, 0, 0))
    for part in parts:
        assert rules_of(api.check(part.folder)) == []
        assert api.stats(part.folder).kernels[0].grid == (2, 2, 1)


def test_a_cluster_is_sampled_once(tmp_path, sample):
    original = clustered(
        lambda rank: [program(f"ffffffff 0 NOP.R{rank} 0 0")], (4, 1, 1), (2, 1, 1)
    )
    assert len(places(sample(folder(tmp_path / "t", original)))) == 1


def test_the_gpu_is_filled_once_with_the_kernel_that_takes_most_shared_memory(tmp_path, sample):
    options = (
        b"-gpgpu_shader_core_pipeline 2048:32 -gpgpu_n_clusters 2 -gpgpu_n_cores_per_cluster 1 "
        b"-gpgpu_shmem_size 100"
    )
    kernels = [kernel([[VALID_WARP]] * 9, shmem=shmem) for shmem in (40, 30, 70)]
    taken = sample(folder(tmp_path / "t", *kernels), parse_gpu_config([("c", options)]))
    (part,) = [part for part in taken.parts if part.kind == "occupancy"]
    assert part.source == "kernel-2.traceg"
    assert b"-grid dim = (5,1,1)\n-block dim = (32,1,1)\n-shmem = 30\n" in text(part)
    assert api.check(part.folder, strict=True).ok


def launches(*numbers):
    return "".join(f"kernel-{number}.traceg\n" for number in numbers)


def test_the_list_keeps_memcpys_launches_on_one_stream_and_its_end(tmp_path, sample):
    large, unaligned = MEMCPY.replace("128", "12800"), MEMCPY.replace("1000,", "1004,")
    listing = large + MEMCPY + launches(1, 2, 3, 4) + unaligned + launches(5, 6) + MEMCPY.strip()
    assert lists(sample(folder(tmp_path / "t", *[VALID] * 6, listing=listing))) == [
        MEMCPY + launches(1, 2, 3) + unaligned + launches(6),
        launches(6) + MEMCPY.strip(),
    ]


def test_the_list_keeps_each_pattern_of_streams(tmp_path, sample):
    kernels = [kernel(cuda_stream_id=stream) for stream in (0, 0, 0, 0, 0, 0, 7)]
    taken = sample(folder(tmp_path / "t", *kernels))
    assert lists(taken) == [launches(1, 2, 3, 5, 6, 7)]
    assert b"-cuda stream id = 7\n" in (taken.parts[-1].folder / "kernel-7.traceg").read_bytes()


@pytest.mark.parametrize(
    ("line", "is_launch"),
    [
        ("./kernel-2.traceg", True),
        ("kernel-2.traceg\r", True),
        ("\ufeffkernel-2.traceg", True),
        ("kernel-9.traceg", True),
        ("kernel-2\0.traceg", True),
        ("MemcpyHtoD,0x10", False),
        ("MemcpyHtoD,0x10,4294967296", False),
        ("# kernel-2.traceg", False),
        ("", False),
    ],
)
def test_an_unusual_line_gets_a_part_of_its_own(tmp_path, sample, line, is_launch):
    listing = f"{launches(1)}{line}\n{launches(3)}"
    taken = sample(folder(tmp_path / "t", VALID, VALID, VALID, listing=listing))
    assert lists(taken) == [launches(1, 3), f"{line}\n{launches(3)}"]
    assert (taken.parts[-1].line, len(taken.parts[-1].launches)) == (2, 1 + is_launch)


@pytest.mark.parametrize(
    "name", ["kernel;date.traceg", "kernel$(date).traceg", "kernel/../../k.xz"]
)
def test_a_name_that_a_shell_would_run_is_in_no_list(tmp_path, sample, name):
    path = folder(tmp_path / "t", VALID, listing=f"{launches(1)}{name}\n")
    (path / "kernel").mkdir()
    (path / name).write_bytes(kernel(nregs=99))
    taken = sample(path)
    assert taken.parts[-1].refusal
    written = [file.read_text() for file in tmp_path.glob("part-*/kernelslist.g")]
    assert len(written) == 3 and not any(name in listing for listing in written)
