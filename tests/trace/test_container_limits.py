"""Compressed files that need more memory than the process has."""

import struct

import pytest

from tests.support import traces
from tests.support.cases import with_dictionary
from tests.support.limited_process import errors
from tests.support.zstd import zstd


def test_xz_that_demands_too_much_memory(tmp_path):
    folder = traces.folder(tmp_path, b"", suffix=".traceg.xz")
    (folder / "kernel-1.traceg.xz").write_bytes(with_dictionary(40))
    assert "more memory than the limit" in errors("check", folder)["bad-container"]


def _tracez_of(frame):
    front = traces.header(layout="6").encode() + b"\0" + struct.pack("<II", 0, 2048)
    record = struct.pack("<III", 1, 1, len(frame)) + frame
    index = struct.pack("<12IIIQI", 1, *[0] * 10, 1, 1, 1, len(front), 1)
    return front + record + index + struct.pack("<Q", len(front + record))


def _repeating_frame(header, blocks):
    """zstd blocks of 128 KiB of one byte."""
    kinds = [2] * (blocks - 1) + [3]
    body = b"".join((131072 << 3 | kind).to_bytes(3, "little") + b"7" for kind in kinds)
    return b"\x28\xb5\x2f\xfd" + header + body


@pytest.mark.parametrize("header", [b"\0\xa8", b"\xa0" + struct.pack("<I", 2**31)])
def test_zstd_that_demands_too_much_memory(tmp_path, header):
    """A window of 2 GiB, stated outright or as the size of a single segment."""
    folder = traces.folder(tmp_path, _tracez_of(_repeating_frame(header, 2)), suffix=".tracez")
    assert "more memory than the limit" in errors("check", folder)["bad-container"]


def test_a_frame_larger_than_the_memory_is_streamed(tmp_path):
    frame = _repeating_frame(b"\x80\x50" + struct.pack("<I", 2**31), 2**14)
    assert zstd.get_frame_info(frame).decompressed_size == 2**31
    folder = traces.folder(tmp_path, _tracez_of(frame), suffix=".tracez")
    assert "longer than the limit" in errors("check", folder)["bad-instruction"]
