"""Minimal cases for the bugs that the fuzzers in tools/fuzz and reading the parsers found."""

import lzma
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import traces
from tracefix import api
from tracefix.checker import parts
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import CorruptContainerError
from tracefix.trace.kernel_list import parse_entry


def test_a_raw_file_that_salvage_cannot_repair_is_grouped_once(tmp_path):
    text = traces.header(threads=64).encode() + b"0 0 0 0 0000 fffff\n0 0 0 1 0000 ffffffff 1 \n0"
    folder = traces.folder(tmp_path, text, suffix=".trace")
    api.repair(folder, salvage=True)
    assert api.repair(folder, salvage=True).written == []


def test_dropping_every_listed_kernel_twice_is_the_same_as_once(tmp_path):
    folder = traces.folder(tmp_path, traces.kernel(), listing="kernel-9.traceg\n")
    api.repair(folder, drop_broken=True)
    once = traces.snapshot(folder)
    api.repair(folder, drop_broken=True)
    assert traces.snapshot(folder) == once


def test_two_faults_on_one_line_are_told_alike_in_parts(tmp_path, monkeypatch):
    text = traces.kernel([[traces.VALID_WARP]] * 6).replace(b"#END_TB", b"warp = 1", 1)
    folder = traces.folder(tmp_path, text.replace(b"block = 5", b"= 5"))
    monkeypatch.setattr(parts, "MIN_PART_BYTES", 200)
    monkeypatch.setattr(parts, "MAX_PART_BYTES", 200)
    with ThreadPoolExecutor(2) as executor:
        assert api.check(folder, jobs=2, executor=executor) == api.check(folder, jobs=1)


def test_each_reader_of_a_truncated_stream_sees_the_truncation(tmp_path):
    (path := tmp_path / "kernel-1.traceg.xz").write_bytes(lzma.compress(traces.kernel())[:-8])
    with open_stream(path) as text:
        for start in (0, len(traces.kernel())):
            with pytest.raises(CorruptContainerError):
                list(text.read(start))


def test_only_ascii_digits_make_a_size():
    assert parse_entry("MemcpyHtoD,0x10,\u0661\u0662").corrected is None


def test_a_configuration_whose_name_is_too_long_is_an_error_of_the_command(tmp_path):
    with pytest.raises(api.TracefixError, match="too long"):
        api.check(traces.folder(tmp_path, traces.kernel()), gpu_config=["x" * 5000])
