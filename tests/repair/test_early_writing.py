"""Thread blocks are written while the raw file is still read, and nobody can tell."""

import errno
import lzma
import os
import random
import threading
from contextlib import contextmanager
from functools import cache
from itertools import count

import pytest

from tests.support import traces
from tests.support.sync_lines import arrive, wait
from tests.support.traces import POST_EXIT_WARP, VALID_WARP, VARIED_WARP, rules_of, snapshot
from tracefix import api
from tracefix.api import TracefixError
from tracefix.repair import group, workspace
from tracefix.trace import raw
from tracefix.trace.containers import CONTAINERS, stream, xz

pytestmark = pytest.mark.usefixtures("quick_writes")
HOPPER = {"layout": "6", "binary_version": 90}
EXIT = VALID_WARP[-1]
BLOCKS = [[VALID_WARP, VARIED_WARP]] * 40
LONG_WARP = [*VALID_WARP[:-1] * 40, EXIT]


def in_waves(blocks, resident=3, **values):
    """The raw kernel of a GPU that runs a few blocks at a time, with their lines in any order."""
    order, shuffle = [], random.Random(0).shuffle
    for first in range(0, len(blocks), resident):
        wave = enumerate(blocks[first : first + resident], first)
        turns = [(x, w) for x, block in wave for w, lines in enumerate(block) for _ in lines]
        shuffle(turns)
        order += turns
    return traces.raw_kernel(blocks, order=order, **values)


def moved_to_the_end(text, line):
    assert text.count(b"\n" + line) == 1
    return text.replace(b"\n" + line, b"\n") + line


def as_xz(text, block_bytes):
    starts = range(0, len(text), block_bytes)
    return b"".join(lzma.compress(text[at : at + block_bytes], preset=0) for at in starts)


def raw_folder(path, stored, suffix=".trace"):
    folder = traces.folder(path, b"", suffix=suffix)
    (folder / f"kernel-1{suffix}").write_bytes(stored)
    return folder


@pytest.fixture
def steps(monkeypatch):
    """What grouping does, in order: "early" writing, a full "sort", and any "spill" of either."""
    seen = []

    def record(name, step):
        method = getattr(raw.RawKernel, name)
        monkeypatch.setattr(raw.RawKernel, name, lambda *given: seen.append(step) or method(*given))

    class Spill:
        def __init__(self, file):
            self.file, self.fileno = file, file.fileno

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.close()

        def close(self):
            if not self.file.closed and os.fstat(self.fileno()).st_size:
                seen.append("spill")
            self.file.close()

    record("_streamed", "early")
    record("grouped", "sort")
    temporary_file = group.TemporaryFile
    monkeypatch.setattr(group, "TemporaryFile", lambda dir: Spill(temporary_file(dir=dir)))
    return seen


@pytest.fixture
def small_sizes(monkeypatch):
    monkeypatch.setattr(raw, "MIN_STREAMED_BYTES", 0)
    monkeypatch.setattr(stream, "CHUNK", 300)
    monkeypatch.setattr(xz, "PIECE", 2000)


@contextmanager
def without_early_writing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw, "MIN_STREAMED_BYTES", float("inf"))
        yield


@pytest.fixture
def outcome(tmp_path):
    """Process a raw file in a new folder, and return the findings, the changes and all files."""
    numbers = count()

    def process(stored, suffix=".trace", **keywords):
        folder = raw_folder(tmp_path / str(next(numbers)), stored, suffix)
        threads = threading.active_count()
        result = api.process(folder, **keywords)
        assert threading.active_count() == threads
        findings = [(f.rule, f.line, f.message) for f in result.report.findings]
        files = {name: (folder / name).read_bytes() for name in snapshot(folder)}
        return findings, [(c.rule, c.template, c.count) for c in result.changes], files

    return process


@pytest.mark.usefixtures("small_sizes")
class TestSmallKernels:
    @pytest.mark.parametrize("layout", traces.LAYOUTS)
    def test_only_the_resident_blocks_need_memory(self, outcome, steps, layout):
        blocks = BLOCKS * 5
        *_, files = outcome(in_waves(blocks, layout=layout), memory="64K")
        assert files["kernel-1.traceg"] == traces.kernel(blocks, layout)
        assert steps == ["early"]

    def test_blocks_that_finish_in_reverse_are_sorted_in_full(self, outcome, steps):
        order = [(x, w) for x in range(40)[::-1] for w in (0, 1) for _ in BLOCKS[x][w]]
        *_, files = outcome(traces.raw_kernel(BLOCKS, order=order), memory="16K")
        assert files["kernel-1.traceg"] == traces.kernel(BLOCKS)
        assert steps == ["sort", "spill"]

    def test_a_spill_after_the_first_blocks(self, outcome, steps):
        blocks = [*BLOCKS, [LONG_WARP] * 2, *BLOCKS]
        *_, files = outcome(in_waves(blocks), memory="64K")
        assert files["kernel-1.traceg"] == traces.kernel(blocks)
        assert steps == ["early", "spill"]

    @pytest.mark.parametrize("container", CONTAINERS)
    def test_a_late_line_starts_the_kernel_again(self, outcome, steps, container):
        text = in_waves(BLOCKS) + f"1 0 0 0 {POST_EXIT_WARP[-1]} \n".encode()
        found = outcome(text, to=container)
        assert steps == ["early", "sort"]
        with without_early_writing():
            assert found == outcome(text, to=container)
        blocks = [BLOCKS[0], [[*VALID_WARP, POST_EXIT_WARP[-1]], VARIED_WARP], *BLOCKS[2:]]
        assert container != "text" or found[2]["kernel-1.traceg"] == traces.kernel(blocks)

    def test_a_block_waits_for_its_last_lanes(self, outcome, steps):
        text = moved_to_the_end(in_waves(BLOCKS), f"9 0 0 1 {VARIED_WARP[-1]} \n".encode())
        assert outcome(text)[2]["kernel-1.traceg"] == traces.kernel(BLOCKS)
        assert steps == ["early"]

    def test_after_one_line_that_follows_an_exit_no_block_is_trusted(self, outcome, steps):
        blocks = [*BLOCKS[:9], [POST_EXIT_WARP, VALID_WARP], *[[VALID_WARP, POST_EXIT_WARP]] * 30]
        text = moved_to_the_end(in_waves(blocks), f"20 0 0 1 {POST_EXIT_WARP[-1]} \n".encode())
        assert outcome(text)[2]["kernel-1.traceg"] == traces.kernel(blocks)
        assert steps == ["early"]

    def test_each_block_keeps_its_own_cluster(self, outcome, steps):
        text, expected = in_waves(BLOCKS, **HOPPER), traces.kernel(BLOCKS, **HOPPER)
        lines = b"= %d,0,0\ncluster id = %d,0,0\ncluster cta = %d,0,0\ncluster rank = %d\n"
        for x in range(len(BLOCKS)):
            ids = (x, x // 2, x % 2, x % 2)
            expected = expected.replace(lines % (x, 0, 0, 0), lines % ids)
            for warp in (b"0", b"1"):
                columns = b"\n%d 0 0 " + warp + b" %d 0 0 %d 0 0 %d "
                text = text.replace(columns % (x, 0, 0, 0), columns % ids)
        assert b"cluster id = 19,0,0\ncluster cta = 1,0,0\n" in expected
        assert outcome(text)[2]["kernel-1.traceg"] == expected
        assert steps == ["early"]

    @pytest.mark.parametrize(("block", "expected"), [(0, ["sort"]), (30, ["early", "sort"])])
    def test_a_wait_that_nothing_ends_is_still_dropped(self, outcome, steps, block, expected):
        warp = [arrive(), wait(), EXIT]
        written = [[[wait(address=0x800)] * (x == block) + warp] for x in range(40)]
        *_, files = outcome(in_waves(written, **HOPPER))
        assert files["kernel-1.traceg"] == traces.kernel([[warp]] * 40, **HOPPER)
        assert steps == expected

    @pytest.mark.parametrize("container", CONTAINERS)
    @pytest.mark.parametrize("suffix", [".trace", ".trace.xz"])
    def test_any_memory_and_jobs_give_the_same_bytes(self, outcome, steps, suffix, container):
        text = in_waves([*BLOCKS, [LONG_WARP] * 2, *BLOCKS], **HOPPER)
        stored = as_xz(text, 1500) if suffix == ".trace.xz" else text
        with without_early_writing():
            expected = outcome(stored, suffix, to=container, jobs=1)
        assert f"kernel-1{CONTAINERS[container].suffix}" in expected[2]
        for memory, jobs in [("1K", 1), ("64K", 2), ("1G", 1), ("1G", 2), ("1G", 5)]:
            assert outcome(stored, suffix, to=container, memory=memory, jobs=jobs) == expected
        assert steps.count("early") == 4

    @pytest.mark.parametrize("salvage", [False, True])
    @pytest.mark.parametrize("jobs", [1, 2])
    @pytest.mark.parametrize(
        ("damage", "suffix", "rule"),
        [
            (lambda text: text[:-3000], ".trace", "truncated-kernel"),
            (lambda text: text + b"40 0 0 0 " + EXIT.encode() + b" \n", ".trace", "block-id"),
            (lambda text: text + b"x\n", ".trace", "bad-instruction"),
            (lambda text: as_xz(text, 1500)[:-500], ".trace.xz", "truncated-kernel"),
            (lambda text: flipped(as_xz(text, 1500), -500), ".trace.xz", "bad-container"),
        ],
        ids=["truncated", "outside the grid", "unreadable", "truncated xz", "corrupt xz"],
    )
    def test_damage_after_the_first_blocks(
        self, outcome, steps, damage, suffix, rule, jobs, salvage
    ):
        stored = damage(in_waves(BLOCKS))
        findings, _, files = found = outcome(stored, suffix, jobs=jobs, salvage=salvage)
        assert "early" in steps
        if not salvage:
            assert rule in [finding[0] for finding in findings]
            assert not any("traceg" in name for name in files)
        with without_early_writing():
            assert found == outcome(stored, suffix, jobs=1, salvage=salvage)

    def test_text_that_the_container_refuses(self, tmp_path, steps):
        text = in_waves([*BLOCKS, [VALID_WARP, ["warp = 7 ", EXIT]]], **HOPPER)
        result = api.process(raw_folder(tmp_path, text), to="tracez", delete_raw=True)
        assert steps == ["early", "sort"]
        assert "kernel-1.trace cannot be written as tracez" in result.report.notices[0]
        assert [path.name for path in tmp_path.glob("kernel-*")] == ["kernel-1.trace"]

    def test_a_full_disk_leaves_the_folder_as_it_was(self, tmp_path, monkeypatch, steps):
        def fill_the_disk(file, container, chunks, threads):
            for _, chunk in zip(range(20), chunks, strict=False):
                file.write(chunk)
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(workspace, "write_container", fill_the_disk)
        before = snapshot(raw_folder(tmp_path, in_waves(BLOCKS)), backups=True)
        with pytest.raises(TracefixError, match="No space left"):
            api.process(tmp_path, delete_raw=True)
        assert steps == ["early", "sort"]
        assert snapshot(tmp_path, backups=True) == before

    def test_a_raw_file_that_cannot_be_read_is_not_taken_for_a_full_disk(
        self, tmp_path, monkeypatch, steps
    ):
        raw_file, pread = raw_folder(tmp_path, in_waves(BLOCKS)) / "kernel-1.trace", os.pread

        def fail_deep_inside(fd, size, offset):
            if offset > 9000 and os.path.samestat(os.fstat(fd), raw_file.stat()):
                raise OSError(errno.EIO, "Input/output error")
            return pread(fd, size, offset)

        monkeypatch.setattr(os, "pread", fail_deep_inside)
        (finding,) = api.process(tmp_path, jobs=2).report.findings
        assert (finding.file, steps) == ("kernel-1.trace", ["early"])
        assert "Input/output error" in finding.message
        assert not (tmp_path / "kernel-1.traceg").exists()

    @pytest.mark.parametrize("jobs", [1, 2])
    @pytest.mark.parametrize("is_late", [False, True])
    def test_undo_recognises_the_raw_file_by_its_digest(self, tmp_path, steps, is_late, jobs):
        text = in_waves(BLOCKS) + f"1 0 0 0 {POST_EXIT_WARP[-1]} \n".encode() * is_late
        before = snapshot(raw_folder(tmp_path, text + b"\n" * 9000), backups=True)
        api.process(tmp_path, jobs=jobs)
        os.utime(tmp_path / "kernel-1.trace", (1, 1))
        api.undo(tmp_path)
        assert steps[0] == "early"
        assert snapshot(tmp_path, backups=True) == before

    def test_a_truncated_kernel_is_grouped_again(self, tmp_path, steps):
        raw_folder(tmp_path, in_waves(BLOCKS))
        traces.folder(tmp_path, traces.kernel(BLOCKS)[:-500])
        assert api.process(tmp_path, delete_raw=True).ok
        assert steps == ["early"]
        assert (tmp_path / "kernel-1.traceg").read_bytes() == traces.kernel(BLOCKS)
        assert not (tmp_path / "kernel-1.trace").exists()


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x40]) + data[offset:][1:]


@cache
def large_raw_kernel():
    """About 10 MB, so that it is written early and read in threads with no size changed."""
    return in_waves([[LONG_WARP] * 4] * 300, resident=10)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("suffix", [".trace", ".trace.xz"])
@pytest.mark.parametrize(
    ("right", "wrong", "rules"),
    [
        (b"\n280 0 0 1 0020 ffffffff", b"\n280 0 0 1 0020 ffffffff", []),
        (b"\n280 0 0 1 0020 ffffffff", b"\n280 0 0 1 0020 fffgffff", ["bad-instruction"]),
        (b"\n280 0 0 1 0020", b"\n28x 0 0 1 0020", ["bad-instruction"]),
        (b"\n280 0 0 1 0020", b"\n280 0 0 7 0020", ["block-id"]),
        (b"\n280 0 0 1 0020", b"\n180 0 0 1 0020", ["post-exit"]),
    ],
    ids=["none", "in a mask", "in an id", "no such warp", "a block that was written"],
)
def test_one_wrong_byte_deep_in_a_large_kernel(tmp_path, steps, right, wrong, rules, suffix, jobs):
    text = large_raw_kernel()
    assert text.index(right) > 2 * raw.MIN_STREAMED_BYTES
    text = text.replace(right, wrong, 1)
    raw_folder(tmp_path, as_xz(text, 1 << 20) if suffix == ".trace.xz" else text, suffix)
    result = api.process(tmp_path, to="text", jobs=jobs)
    assert steps[0] == "early"
    # `process` lists a kernel that `repair` can fix, and leaves its fault to `check`.
    assert rules_of(api.check(tmp_path) if result.ok else result.report) == rules


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_wrong_byte_deep_in_a_large_xz_file(tmp_path, steps, jobs):
    stored = as_xz(large_raw_kernel(), 1 << 20)
    raw_folder(tmp_path, flipped(stored, len(stored) * 5 // 6), ".trace.xz")
    result = api.process(tmp_path, to="text", jobs=jobs, delete_raw=True)
    assert (rules_of(result.report), steps) == (["bad-container"], ["early"])
    assert [path.name for path in tmp_path.glob("kernel-*")] == ["kernel-1.trace.xz"]
