"""`.tracez`, on bytes laid out here from the format's description, not by our own writer."""

import struct
from functools import cache
from itertools import pairwise

import pytest

from tests.support import traces
from tests.support.instruction_forms import rich_warp
from tests.support.traces import POST_EXIT_WARP, VALID_WARP, rules_of
from tests.support.zstd import zstd
from tracefix import api
from tracefix.trace.containers import open_stream, tracez_writer

NAME = "kernel-1.tracez"
FRAME_MAGIC = b"\x28\xb5\x2f\xfd"
BLOCKS = [[VALID_WARP, VALID_WARP[1:]], [VALID_WARP[2:], VALID_WARP]]
VALUES = {"layout": "6", "binary_version": 90}
TEXT = traces.kernel(BLOCKS, **VALUES)
START, END = "0000 ffffffff 0 REPLAY_START 0 0 0 0", "0000 ffffffff 0 REPLAY_END 0 0 0 0"


def u32(*values):
    return struct.pack(f"<{len(values)}I", *values)


def u64(value):
    return struct.pack("<Q", value)


def without_size(content):
    """As a streaming compressor writes it."""
    encoder = zstd.ZstdCompressor()
    return encoder.compress(content) + encoder.flush()


def lay_out(
    blocks=BLOCKS,
    split=2048,
    dictionary=None,
    ending="",
    cluster=lambda x: [0] * 7,
    frame=None,
    record_counts=lambda count, frames: (count, frames),
    index_counts=lambda count, lines: (count, lines),
    block_count=None,
):
    """The keywords after `cluster` are there to get it wrong."""
    content = dictionary.dict_content if dictionary else b""
    data = traces.header((len(blocks), 1, 1), 32 * len(blocks[0]), **VALUES).encode()
    data += b"\0" + u32(len(content), split) + content
    index = u32(len(blocks) if block_count is None else block_count)
    for x, warps in enumerate(blocks):
        index += u32(x, 0, 0, *cluster(x), len(warps))
        for warp in warps:
            lines = [f"{line} 0 0 NoVal " for line in warp]
            groups = [lines[at : at + split] for at in range(0, len(lines), split)]
            count, sizes = index_counts(len(lines), [len(group) for group in groups])
            index += u32(count, len(sizes)) + u64(len(data)) + u32(*sizes)
            data += u32(*record_counts(len(lines), len(groups)))
            for group in groups:
                text = ("\n".join(group) + ending).encode()
                packed = frame(text) if frame else zstd.compress(text, 3, zstd_dict=dictionary)
                data += u32(len(packed)) + packed
    return data + index + u64(len(data))


def take_apart(data):
    """The header, and each block's ids with each warp's frames, read as the simulator does."""
    header, _, _ = data.partition(b"\0")
    size, _ = struct.unpack_from("<II", data, len(header) + 1)
    record = len(header) + 9 + size
    dictionary = zstd.ZstdDict(data[record - size : record]) if size else None
    assert size <= 65536
    (index_start,) = struct.unpack("<Q", data[-8:])
    at, blocks = index_start + 4, []
    for _ in range(struct.unpack_from("<I", data, index_start)[0]):
        *ids, warp_count = struct.unpack_from("<11I", data, at)
        at += 44
        blocks.append((ids, []))
        for _ in range(warp_count):
            count, frame_count, offset = struct.unpack_from("<IIQ", data, at)
            sizes = struct.unpack_from(f"<{frame_count}I", data, at + 16)
            at += 16 + 4 * frame_count
            assert offset == record and sum(sizes) == count
            assert struct.unpack_from("<II", data, record) == (count, frame_count)
            record += 8
            frames = []
            for lines in sizes:
                (length,) = struct.unpack_from("<I", data, record)
                packed = data[record + 4 : record + 4 + length]
                record += 4 + length
                text = zstd.decompress(packed, dictionary)
                assert zstd.get_frame_info(packed).decompressed_size == len(text)
                frames.append(text.decode().split("\n"))
                assert len(frames[-1]) == lines
            blocks[-1][1].append(frames)
    assert (record, at) == (index_start, len(data) - 8)
    return header, dictionary, blocks


@pytest.fixture
def holding(tmp_path):
    return lambda data: traces.folder(tmp_path / "traces", data, suffix=".tracez")


def text_in(folder):
    with open_stream(folder / NAME) as text:
        return b"".join(text.chunks())


def the_error(folder):
    (finding,) = (each for each in api.check(folder).findings if each.severity == "error")
    return finding


@cache
def trained():
    lines = [f"{pc:04x}{line[4:]} 0 0 NoVal ".encode() for pc in range(200) for line in VALID_WARP]
    return zstd.train_dict(lines, 2048)


def test_the_smallest_file_has_the_documented_size_and_reads(holding):
    lines = [VALID_WARP[0], VALID_WARP[-1]]
    header = traces.header(**VALUES).encode()
    frame = zstd.compress("\n".join(f"{line} 0 0 NoVal " for line in lines).encode())
    h, f = len(header), len(frame)
    data = header + b"\0" + u32(0, 2048) + u32(2, 1, f) + frame
    data += u32(1) + u32(*[0] * 10, 1) + u32(2, 1) + u64(h + 9) + u32(2) + u64(h + 21 + f)
    assert len(data) == h + 97 + f
    assert text_in(holding(data)) == traces.one_warp(lines, **VALUES)


@pytest.mark.parametrize("dictionary", [None, trained(), zstd.ZstdDict(TEXT, is_raw=True)])
@pytest.mark.parametrize("split", [1, 2, 3, 2048])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_any_dictionary_split_and_ending_gives_the_text(holding, dictionary, split, ending):
    folder = holding(lay_out(split=split, dictionary=dictionary, ending=ending))
    assert text_in(folder) == TEXT
    assert rules_of(api.check(folder)) == []


def test_cluster_ids_come_back_and_are_written_again(holding, tmp_path):
    folder = holding(lay_out(cluster=lambda x: [3, 4, 5, x, 6, 7, x + 8]))
    assert b"cluster id = 3,4,5\ncluster cta = 1,6,7\ncluster rank = 9\n" in text_in(folder)
    assert api.convert(folder, tmp_path / "text", to="text").ok
    assert api.convert(tmp_path / "text", tmp_path / "back", to="tracez").ok
    _, _, blocks = take_apart((tmp_path / "back" / NAME).read_bytes())
    assert [ids for ids, _ in blocks] == [[x, 0, 0, 3, 4, 5, x, 6, 7, x + 8] for x in (0, 1)]


def test_stats_show_and_select_see_what_they_see_in_text(holding, tmp_path):
    folder, plain = holding(lay_out(split=2)), traces.folder(tmp_path / "plain", TEXT)
    (ours,), (theirs,) = api.stats(folder).kernels, api.stats(plain).kernels
    assert (ours.warp_instructions, ours.thread_instructions) == (17, 17 * 32)
    assert ours.mix == theirs.mix
    shown = api.show(folder / NAME, block=(1, 0, 0), warp=1)
    assert len(shown.lines) == 5
    assert shown.lines == api.show(plain / "kernel-1.traceg", block=(1, 0, 0), warp=1).lines
    assert api.select(folder, tmp_path / "less", blocks=1).ok
    assert text_in(tmp_path / "less") == traces.kernel(BLOCKS[:1], **VALUES)


def test_a_fault_in_the_lines_is_found_and_repaired_in_the_container(holding, tmp_path):
    blocks = [[VALID_WARP, POST_EXIT_WARP]]
    folder = holding(lay_out(blocks, split=2))
    plain = traces.folder(tmp_path / "plain", traces.kernel(blocks, **VALUES))
    found, expected = api.check(folder).findings, api.check(plain).findings
    assert [(f.rule, f.line) for f in found] == [(f.rule, f.line) for f in expected]
    assert "post-exit" in [finding.rule for finding in found]
    for each in (folder, plain):
        assert api.repair(each, drop_after_exit=True).ok
    assert text_in(folder) == (plain / "kernel-1.traceg").read_bytes()


def test_an_empty_warp_is_found_and_salvaged(holding):
    folder = holding(lay_out([[VALID_WARP, []]]))
    assert the_error(folder).warp == 1
    assert api.repair(folder, salvage=True).ok
    assert [len(frames[0]) for frames in take_apart((folder / NAME).read_bytes())[2][0][1]] == [
        5,
        2,
    ]


def test_truncation_at_any_byte_is_reported(holding):
    data = lay_out([[VALID_WARP[2:]]] * 2, split=2)
    for size in range(len(data)):
        assert the_error(holding(data[:size])).rule == "truncated-kernel", size


@pytest.mark.parametrize("lost", [1, 8, 9, 60, 8 + 4 + 2 * (44 + 2 * 20)])
def test_salvage_restores_a_lost_footer_or_index(holding, lost):
    folder = holding(lay_out()[:-lost])
    assert "every warp is present" in the_error(folder).message
    assert api.repair(folder, salvage=True).ok
    assert traces.without_marks(text_in(folder)) == TEXT


def test_salvage_keeps_the_complete_frames_of_a_truncated_file(holding):
    data = lay_out(split=2)
    folder = holding(data[: struct.unpack("<Q", data[-8:])[0] - 3])
    assert api.stats(folder).kernels[0].warp_instructions == 16
    assert api.repair(folder, salvage=True).ok
    assert traces.without_marks(text_in(folder)).replace(
        b"0040 ffffffff 0 EXIT", b""
    ) == TEXT.replace(b"0040 ffffffff 0 EXIT", b"")


REPAIRABLE = {
    "no content size": {"frame": without_size},
    "index count": {"index_counts": lambda count, lines: (count + 1, lines)},
    "index split": {"index_counts": lambda count, lines: (count, [1, count - 1])},
    "index frames": {"index_counts": lambda count, lines: (count, [count])},
    "whole index": {"index_counts": lambda count, lines: (count + 1, [lines[0] + 1, *lines[1:]])},
    "record count": {"record_counts": lambda count, frames: (count + 1, frames)},
    "too many blocks": {"block_count": 3},
    "too few blocks": {"block_count": 1},
}
BEYOND_REPAIR = {
    "not zstd": {"frame": lambda text: text},
    "no frame": {"frame": lambda text: b""},
    "short frame": {"frame": lambda text: zstd.compress(text)[:-2]},
    "bytes after the frame": {"frame": lambda text: zstd.compress(text) + b"xx"},
    "lost line": {"frame": lambda text: zstd.compress(text.split(b"\n", 1)[-1])},
    "other dictionary": {"frame": lambda text: zstd.compress(text, zstd_dict=trained())},
    "record frames": {"record_counts": lambda count, frames: (count, 2**32 - 1)},
}


@pytest.mark.parametrize("fault", REPAIRABLE)
def test_a_container_with_all_its_lines_is_written_anew(holding, fault):
    folder = holding(lay_out(split=2, **REPAIRABLE[fault]))
    assert "bad-container" in rules_of(api.check(folder))
    assert api.repair(folder).ok
    assert take_apart((folder / NAME).read_bytes())
    assert text_in(folder) == TEXT


@pytest.mark.parametrize("fault", BEYOND_REPAIR)
def test_a_bad_frame_is_reported_by_every_command_and_left_alone(holding, tmp_path, fault):
    data = lay_out(split=2, **BEYOND_REPAIR[fault])
    folder = holding(data)
    assert the_error(folder).rule == "bad-container"
    assert rules_of(api.stats(folder)) == ["bad-container"]
    assert not api.repair(folder, salvage=True).ok
    assert not api.convert(folder, tmp_path / "text", to="text").ok
    assert not api.select(folder, tmp_path / "less", blocks=1).ok
    with pytest.raises(api.TracefixError, match="byte"):
        api.show(folder / NAME, block=(1, 0, 0), warp=1)
    assert (folder / NAME).read_bytes() == data


def test_an_offset_past_the_end_is_reported(holding):
    data = lay_out()
    assert the_error(holding(data[:-20] + u64(2**63) + data[-12:])).rule == "bad-container"


def test_an_empty_line_in_a_frame_is_an_error(holding):
    """The simulator would take it for an instruction."""
    data = lay_out(frame=lambda text: zstd.compress(b"\n" + text.partition(b"\n")[2]))
    assert rules_of(api.check(holding(data))) == ["inst-count"]


def test_a_damaged_container_is_grouped_again_from_its_raw_file(holding):
    folder = holding(lay_out(frame=lambda text: text))
    (folder / "kernel-1.trace").write_bytes(traces.raw_kernel(BLOCKS, **VALUES))
    assert api.repair(folder).ok
    assert text_in(folder) == TEXT


def processed(folder, blocks):
    traces.folder(folder, traces.raw_kernel(blocks, **VALUES), suffix=".trace")
    assert api.process(folder, to="tracez").ok
    assert (folder / "kernelslist.g").read_text() == f"{NAME}\n"
    return take_apart((folder / NAME).read_bytes())


def lines_of(warp):
    text = traces.one_warp(warp, **VALUES).decode()
    return text.partition(f"insts = {len(warp)}\n")[2].split("\n")[: len(warp)]


def test_process_writes_what_the_simulator_reads(tmp_path):
    long = VALID_WARP[:-1] * 6000 + VALID_WARP[-1:]
    header, dictionary, blocks = processed(tmp_path, [[long, VALID_WARP]])
    assert header == traces.header(threads=64, **VALUES).encode()
    assert dictionary is not None
    first, second = blocks[0][1]
    assert [len(frame) for frame in first] == [2048] * 11 + [len(long) % 2048]
    assert [line for frame in first for line in frame] == lines_of(long)
    assert second == [lines_of(VALID_WARP)]


@pytest.mark.parametrize(
    "limit", [("FRAME_LINES", n) for n in range(1, 9)] + [("_LARGE_FRAME", 99)]
)
def test_a_replay_region_stays_within_a_frame(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(tracez_writer, *limit)
    monkeypatch.setattr("tracefix.trace.containers.stream.CHUNK", 100)
    some = [line for line in rich_warp("6") if "UTMALDG" in line or "TRYWAIT" in line]
    warp = [VALID_WARP[0], START, *some, VALID_WARP[2], END, START, some[1], END] * 40
    warp += [START, VALID_WARP[-1]]
    frames = processed(tmp_path, [[warp, VALID_WARP]])[2][0][1][0]
    assert [line for frame in frames for line in frame] == lines_of(warp)
    assert len(frames) > 10
    for frame, _ in pairwise(frames):
        assert frame.count(START) == frame.count(END)


@pytest.mark.parametrize("with_dictionary", [False, True])
def test_every_frame_that_we_write_has_a_checksum(tmp_path, monkeypatch, with_dictionary):
    if with_dictionary:
        monkeypatch.setattr(tracez_writer, "_TRAINING_BYTES", 65536)
    text = traces.kernel(BLOCKS * 100, **VALUES)
    api.convert(traces.folder(tmp_path / "text", text), tmp_path / "out", to="tracez")
    data = (tmp_path / "out" / NAME).read_bytes()
    dictionary_size = struct.unpack_from("<I", data, data.index(b"\0") + 1)[0]
    assert bool(dictionary_size) == with_dictionary
    descriptors = [frame[0] for frame in data.split(FRAME_MAGIC)[1:]]
    assert len(descriptors) == 400 and all(descriptor & 0b100 for descriptor in descriptors)


def test_one_wrong_byte_in_a_frame_never_changes_the_text_unseen(tmp_path):
    api.convert(traces.folder(tmp_path / "text", traces.kernel()), tmp_path / "out", to="tracez")
    path = tmp_path / "out" / NAME
    data = path.read_bytes()
    start = data.index(FRAME_MAGIC)
    for at in range(start, start + struct.unpack_from("<I", data, start - 4)[0]):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        if api.check(path).ok:
            with open_stream(path) as text:
                assert b"".join(text.chunks()) == traces.kernel(), at
