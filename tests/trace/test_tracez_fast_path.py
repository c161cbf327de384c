"""The compiled code for regular thread blocks gives what the Python code gives, faults included."""

import random

import pytest

from tests.support import traces
from tests.support.traces import VALID_WARP
from tracefix.trace import _scanner
from tracefix.trace.containers import open_stream, tracez_writer, write_container
from tracefix.trace.containers.stream import EncodeError

BLOCKS = [[VALID_WARP, VALID_WARP[1:]], [VALID_WARP[2:], VALID_WARP], [VALID_WARP * 3] * 2]
LAYOUTS = ["3", "6"]


def take_no_blocks(patch):
    patch.setattr(_scanner, "read_tracez_warps", lambda *given: (b"", 0, 0, *given[2:5]))
    patch.setattr("tracefix.trace.containers.tracez_reader._SMALL_FRAME_BYTES", 0)
    patch.setattr(_scanner, "write_tracez_blocks", lambda *_: (b"", b"", 0, 0))


def written(path, text, chunk=1 << 20, threads=1):
    chunks = [text[at : at + chunk] for at in range(0, len(text), chunk)]
    try:
        with path.open("wb") as file:
            write_container(file, "tracez", chunks, threads)
    except EncodeError as error:
        return str(error)
    return path.read_bytes()


def read(path, data):
    path.write_bytes(data)
    with open_stream(path) as text:
        content = b"".join(text.until_error(text.chunks()))
        return content, str(text.error), text.container_warning


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kernel-1.tracez"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_regular_blocks_do_not_reach_the_python_code(path, monkeypatch, layout):
    monkeypatch.delattr("tracefix.trace.containers.tracez_reader.TracezStream._indexed_warp_text")
    monkeypatch.delattr("tracefix.trace.containers.tracez_writer._Writer._add_marker")
    text = traces.kernel(BLOCKS * 300, layout)
    assert read(path, written(path, text)) == (text, "None", None)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_wrong_byte_is_read_alike(path, monkeypatch, layout):
    data = written(path, traces.kernel(BLOCKS, layout))
    damaged = [
        data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :]
        for at in range(data.index(b"\0") + 1, len(data))
        for bit in (1, 0x40)
    ]
    fast = [read(path, each) for each in damaged]
    take_no_blocks(monkeypatch)
    assert fast == [read(path, each) for each in damaged]


def test_a_pc_that_starts_with_a_letter_does_not_reach_the_python_code(path, monkeypatch):
    monkeypatch.delattr(tracez_writer._Writer, "_add_marker")
    text = traces.kernel(BLOCKS).replace(b"\n00", b"\nc0")
    assert read(path, written(path, text, 100)) == (text, "None", None)


@pytest.mark.parametrize("held_bytes", [300, 1 << 20])
def test_threads_write_the_same_bytes(path, monkeypatch, held_bytes):
    monkeypatch.setattr(tracez_writer, "FRAME_LINES", 5)
    monkeypatch.setattr(tracez_writer, "_BYTES_PER_THREAD", 200)
    monkeypatch.setattr(tracez_writer, "_MAX_HELD_BYTES", held_bytes)
    monkeypatch.setattr(tracez_writer, "_TRAINING_BYTES", 1 << 16)
    text = traces.kernel([*BLOCKS, [VALID_WARP * 20]] * 30)
    assert len({written(path, text, 256, threads) for threads in (1, 2, 5)}) == 1
    assert read(path, path.read_bytes()) == (text, "None", None)
    with open_stream(path) as stream:
        assert stream._preamble.dictionary


@pytest.mark.parametrize("frame_lines", [2, 2048])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_lost_doubled_or_changed_line_is_written_alike(path, monkeypatch, layout, frame_lines):
    monkeypatch.setattr(tracez_writer, "FRAME_LINES", frame_lines)
    text = traces.kernel(BLOCKS, layout)
    header, begin, body = text.partition(b"#BEGIN_TB")
    lines = (begin + body).splitlines(keepends=True)
    texts = [
        b"".join([header, *lines[:at], changed, *lines[at + 1 :]])
        for at, line in enumerate(lines)
        for changed in (b"", line * 2, b" " + line, b"\n" + line, line[:-1] + b"4294967296\n")
    ]
    cases = [(each, random.Random(len(each)).choice([700, 1 << 20])) for each in texts]
    monkeypatch.setattr("tracefix.trace.containers.tracez_writer._TRAINING_BYTES", 0)
    monkeypatch.setattr("tracefix.trace.containers.tracez_writer._train_dictionary", lambda _: None)
    fast = [written(path, *case) for case in cases]
    take_no_blocks(monkeypatch)
    assert fast == [written(path, *case) for case in cases]
    assert {type(result) for result in fast} == {bytes, str}


@pytest.mark.parametrize("length", [0, 1, 239, 240, 241, 1000])
def test_newlines_are_counted(length):
    assert _scanner.count_newlines(b"\n" * length) == length
    assert _scanner.count_newlines(b"a\n\x8a" * length) == length
