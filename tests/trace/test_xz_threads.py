"""Several threads read and write xz exactly as one does, whatever is wrong with the file."""

import io
import lzma
import random
import shutil
import subprocess
import threading
import zlib

import pytest

from tracefix.trace.containers import open_stream, stream, write_container, xz
from tracefix.trace.containers.stream import CorruptContainerError

TEXT = random.Random(0).randbytes(600).hex().encode()


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(stream, "CHUNK", 100)


@pytest.fixture
def decoded_blocks(monkeypatch):
    """For each block that a thread decodes, whether it was accepted."""
    accepted, block_text = [], xz.XzStream._block_text

    def record(*given):
        text = block_text(*given)
        accepted.append(text is not None)
        return text

    monkeypatch.setattr(xz.XzStream, "_block_text", record)
    return accepted


def compressed(text, *flags):
    """One stream of several blocks, as the tracer's `xz -1 -T0` writes."""
    if not shutil.which("xz"):
        pytest.skip("xz is not installed")
    command = ["xz", "-0", "-T2", "--block-size=250", *flags]
    return subprocess.run(command, input=text, capture_output=True, check=True).stdout


def read(tmp_path, stored, threads):
    """The text, the error that ended it, and the number of trailing bytes."""
    (path := tmp_path / "kernel-1.trace.xz").write_bytes(stored)
    with open_stream(path) as text:
        found = b"".join(text.until_error(text.chunks_in_threads(threads)))
        return found, text.error and (str(text.error), text.error.is_truncated), text.trailing_bytes


@pytest.mark.parametrize("check", ["none", "crc32", "crc64", "sha256"])
def test_each_block_of_each_stream_goes_to_a_thread(tmp_path, decoded_blocks, check):
    stored = compressed(TEXT, f"--check={check}") + lzma.compress(b"") + lzma.compress(TEXT)
    assert read(tmp_path, stored, 3) == (TEXT * 2, None, 0)
    assert decoded_blocks == [True] * 6


def test_any_wrong_byte_gives_the_text_and_the_error_of_one_thread(tmp_path, decoded_blocks):
    stored = compressed(TEXT[:600]) + lzma.compress(b"", preset=0) + compressed(TEXT[600:700])
    for at in range(len(stored)):
        damaged = stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :]
        found = read(tmp_path, damaged, 2)
        assert found == read(tmp_path, damaged, 1), at
        assert found[0] != TEXT[:700] or found[1], at
    assert False in decoded_blocks


@pytest.mark.parametrize(
    ("at", "change"),
    [(0, 1), (2, 1), (2, -1), (4, 1), (4, -1), (-1, 1)],
    ids=["first byte", "longer", "shorter", "more text", "less text", "padding"],
)
def test_a_wrong_index_with_a_right_checksum(tmp_path, at, change):
    stored = compressed(TEXT)
    start = len(stored) - 12 - (int.from_bytes(stored[-8:-4], "little") + 1) * 4
    index = bytearray(stored[start:-16])
    index[at] += change
    stored = stored[:start] + index + zlib.crc32(index).to_bytes(4, "little") + stored[-12:]
    found = read(tmp_path, stored, 2)
    assert found == read(tmp_path, stored, 1)
    assert "corrupt" in found[1][0]


@pytest.mark.parametrize("ending", [b"\0" * 4, b"junk"])
def test_bytes_after_the_last_stream(tmp_path, ending):
    assert read(tmp_path, compressed(TEXT) + ending, 2) == (TEXT, None, len(ending.strip(b"\0")))


def test_blocks_that_are_too_large_to_hold_are_streamed(tmp_path, monkeypatch, decoded_blocks):
    monkeypatch.setattr(xz, "_MAX_HELD_BLOCK", 249)
    assert read(tmp_path, compressed(TEXT), 2) == (TEXT, None, 0)
    assert not decoded_blocks


def test_threads_read_little_ahead_and_end_with_the_read(tmp_path, decoded_blocks):
    (path := tmp_path / "kernel-1.trace.xz").write_bytes(compressed(TEXT * 10))
    before = threading.active_count()
    with open_stream(path) as text:
        chunks = text.chunks_in_threads(2)
        assert next(chunks) == TEXT[:100]
        assert 0 < text.stored_position(100) < path.stat().st_size / 10
        chunks.close()
    assert threading.active_count() == before
    assert len(decoded_blocks) <= 3


@pytest.mark.parametrize("size", [0, 1, 299, 300, 301, 1200])
def test_writing_gives_the_same_streams(monkeypatch, size):
    monkeypatch.setattr(xz, "PIECE", 300)
    text, starts = TEXT[:size], range(0, size, 300) or [0]
    expected = b"".join(lzma.compress(text[at : at + 300], preset=1) for at in starts)
    for threads in (1, 3):
        file = io.BytesIO()
        write_container(file, "xz", (text[at : at + 100] for at in range(0, size, 100)), threads)
        assert file.getvalue() == expected


@pytest.mark.parametrize("threads", [1, 3])
def test_an_error_of_the_text_ends_the_writing(monkeypatch, threads):
    def chunks():
        yield from [TEXT] * 9
        raise CorruptContainerError("the source is corrupt")

    monkeypatch.setattr(xz, "PIECE", 300)
    before = threading.active_count()
    with pytest.raises(CorruptContainerError):
        write_container(io.BytesIO(), "xz", chunks(), threads)
    assert threading.active_count() == before
