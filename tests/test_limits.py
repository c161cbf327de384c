"""Past a limit comes a clear finding, in a process that has 2 GB and a minute."""

import json
import lzma
import os
import resource
import struct
import subprocess
import sys
import zlib

import pytest

import traces
from tracefix.trace import limits
from tracefix.trace.containers.tracez_reader import zstd
from tracefix.trace.tracer_stats import parse_rows
from traces import SOUND_WARP

HUGE_GRID = (2147483647, 65535, 65535)
LONG = 300_000_000


def _cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def run(*arguments, status):
    done = subprocess.run(
        [sys.executable, "-m", "tracefix", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=_cap_memory,
        stdin=subprocess.DEVNULL,
    )
    output = done.stdout + done.stderr
    assert "Traceback" not in output and len(output) < 20_000, output[-2000:]
    assert done.returncode == status, output
    return done


def errors(*arguments, status=1):
    """Each rule that gave an error, with its message."""
    found = {}

    def collect(item):
        if item.get("severity") == "error":
            found[item["rule"]] = item["message"]
        return item

    json.loads(run(*arguments, "--format", "json", status=status).stdout, object_hook=collect)
    return found


def with_long_line(path, before, after):
    """The middle of the line is a hole in the file, which costs no disk."""
    with path.open("wb") as file:
        file.write(before + b"7" * 8192)
        file.seek(LONG, os.SEEK_CUR)
        file.write(after)


@pytest.mark.parametrize(("raw", "grid"), [(False, HUGE_GRID), (True, (*HUGE_GRID[:2], 32768))])
def test_a_huge_grid_costs_only_its_bytes(tmp_path, raw, grid):
    make, suffix = (traces.raw_kernel, ".trace") if raw else (traces.kernel, ".traceg")
    last = b"2147483646 65534 32767 0 " if raw else b"= 2147483646,65534,65534"
    text = make([[SOUND_WARP]] * 2, grid=grid)
    text = text.replace(b"\n1 0 0 0 ", b"\n" + last) if raw else text.replace(b"= 1,0,0", last)
    folder = traces.folder(tmp_path / "traces", text, suffix=suffix)
    assert errors("check", folder)
    assert run("stats", folder, status=int(raw)).stdout
    assert errors("repair", folder, "--salvage", "-o", tmp_path / "salvaged", status=0) == {}
    assert b"-grid dim = (2,1,1)" in (tmp_path / "salvaged" / "kernel-1.traceg").read_bytes()
    if raw:
        assert "truncated-kernel" in errors("process", folder)
        assert errors("process", folder, "--salvage", status=0) == {}


@pytest.mark.parametrize(
    ("make", "suffix", "size"),
    [
        (traces.kernel, ".traceg", {"grid": (2**31, 1, 1)}),
        (traces.kernel, ".traceg", {"grid": (2**31 - 1,) * 3}),
        (traces.kernel, ".traceg", {"threads": limits.BLOCK_THREADS + 1}),
        (traces.raw_kernel, ".trace", {"grid": (10**19,) * 3}),
    ],
)
def test_dimensions_past_the_limit(tmp_path, make, suffix, size):
    folder = traces.folder(tmp_path, make(**size), suffix=suffix)
    assert "past the limit" in errors("check", folder)["bad-header"]


@pytest.mark.parametrize("threads", [32, 1024])
def test_a_raw_kernel_with_the_largest_grid(tmp_path, threads):
    text = traces.raw_kernel(grid=HUGE_GRID, threads=threads)
    folder = traces.folder(tmp_path, text, suffix=".trace")
    for command in (["check"], ["process"], ["repair", "--salvage"], ["stats"]):
        assert "more warps than the limit" in errors(*command, folder)["bad-header"]


@pytest.mark.parametrize("count", ["9" * 20, "18446744073709551615"])
def test_insts_of_twenty_digits(tmp_path, count):
    folder = traces.folder(tmp_path, traces.kernel().replace(b"= 5\n", f"= {count}\n".encode()))
    assert list(errors("check", folder)) == ["inst-count"]
    assert errors("repair", folder, status=0) == {}
    assert (folder / "kernel-1.traceg").read_bytes() == traces.kernel()


def test_a_long_line_in_a_kernel(tmp_path):
    folder = traces.folder(tmp_path, b"")
    before, _, after = traces.kernel().partition(b"FADD")
    with_long_line(folder / "kernel-1.traceg", before, after)
    assert "longer than the limit" in errors("check", folder)["bad-instruction"]
    assert "bad-instruction" in errors("repair", folder, "--salvage")
    assert "EXIT" in run("show", folder / "kernel-1.traceg", status=0).stdout


def test_salvage_drops_a_long_line_from_a_cut_kernel(tmp_path):
    folder = traces.folder(tmp_path, b"")
    before, _, after = traces.kernel().partition(b"FADD")
    with_long_line(folder / "kernel-1.traceg", before, after[:-12])
    assert errors("repair", folder, "--salvage", "--no-backup", status=0) == {}
    expected = traces.one_warp(SOUND_WARP[:2] + SOUND_WARP[3:])
    assert (folder / "kernel-1.traceg").read_bytes() == expected


def test_a_long_line_in_a_raw_kernel(tmp_path):
    folder = traces.folder(tmp_path, b"", suffix=".trace")
    before, _, after = traces.raw_kernel().partition(b"FADD")
    with_long_line(folder / "kernel-1.trace", before, after)
    assert "bad-instruction" in errors("check", folder)
    assert "bad-instruction" in errors("process", folder)
    assert errors("process", folder, "--salvage", status=0) == {}


def test_a_long_line_in_a_list(tmp_path):
    folder = traces.folder(tmp_path, traces.kernel())
    with_long_line(folder / "kernelslist.g", b"kernel-1.traceg\nkernel-", b"\n")
    assert "limit of 128 MiB" in errors("check", folder)["unreadable-file"]


@pytest.mark.parametrize(
    "listing", ["kernel" + "7" * limits.LIST_LINE + "\n", "\n" * (limits.LIST_LINES + 1)], ids=len
)
def test_a_list_past_its_other_limits(tmp_path, listing):
    folder = traces.folder(tmp_path, traces.kernel(), listing=listing)
    assert "limit" in errors("check", folder)["bad-list-line"]


def test_a_long_line_in_the_statistics(tmp_path):
    folder = traces.folder(tmp_path, traces.kernel())
    with_long_line(folder / "stats.csv", b"kernel-1.trace, ", b"\n")
    assert errors("check", folder, status=0) == {}


def test_rows_past_the_limit_are_not_held(monkeypatch):
    monkeypatch.setattr(limits, "STATS_ROWS", 2)
    assert list(parse_rows(b"kernel-%d.trace, \n" % n for n in range(9))) == [
        "kernel-0",
        "kernel-1",
    ]


def test_the_manual_has_every_limit():
    manual = (traces.ROOT / "docs" / "limits.md").read_text()
    named = (
        name for name in vars(limits) if name.isupper() and not name.startswith(("MAX_", "MIB"))
    )
    assert [name for name in named if f"| `{name}` |" not in manual] == []


def test_a_long_line_in_a_log(tmp_path):
    folder = traces.folder(tmp_path / "traces", traces.one_warp(traces.POST_EXIT_WARP))
    failure = b"\naccel-sim.out: shader.cc:1: Assertion `active.any() == false' failed.\n"
    with_long_line(tmp_path / "log", b"Processing kernel traces/kernel-1.traceg\n", failure)
    assert "post-exit" in errors("diagnose", tmp_path / "log", folder)


@pytest.mark.parametrize("suffix", [".traceg", ".trace", ".tracez"])
def test_a_huge_header(tmp_path, suffix):
    folder = traces.folder(tmp_path, b"", suffix=suffix)
    name = b"-kernel name = " + b"x" * limits.HEADER
    with_long_line(folder / f"kernel-1{suffix}", name, b"\n" + traces.kernel())
    rule = "bad-container" if suffix == ".tracez" else "bad-header"
    assert "header is longer" in errors("check", folder)[rule]


def test_a_name_just_within_the_header_limit(tmp_path):
    name = "_Z1fI" + "P" * (limits.HEADER - 2000) + "iEvv"
    folder = traces.folder(tmp_path, traces.one_warp(traces.POST_EXIT_WARP, name=name))
    assert "post-exit" in run("check", folder, status=1).stdout
    assert "_Z1f" in run("stats", folder, status=0).stdout


def test_more_forms_of_line_than_the_limit(tmp_path):
    lines = [f"0000 ffffffff 0 NOP.{n} 0 0" for n in range(limits.SHAPES + 1)]
    folder = traces.folder(tmp_path, traces.one_warp([*lines, SOUND_WARP[-1]]))
    assert "past the limit" in errors("check", folder)["bad-instruction"]


def test_xz_that_demands_too_much_memory(tmp_path):
    data = bytearray(lzma.compress(traces.kernel(), preset=0))
    # The block header's dictionary size becomes 4 GiB, and its checksum follows.
    assert data[12:16] == b"\2\0\x21\1"
    data[16] = 40
    data[20:24] = struct.pack("<I", zlib.crc32(data[12:20]))
    folder = traces.folder(tmp_path, b"", suffix=".traceg.xz")
    (folder / "kernel-1.traceg.xz").write_bytes(data)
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


@pytest.fixture(params=["pipe", "device"])
def put_in_place_of(request):
    def put(path):
        path.unlink(missing_ok=True)
        os.mkfifo(path) if request.param == "pipe" else path.symlink_to("/dev/zero")

    return put


@pytest.mark.parametrize("name", ["kernel-1.traceg", "kernelslist.g"])
def test_a_pipe_or_device_for_a_kernel_or_list(tmp_path, put_in_place_of, name):
    folder = traces.folder(tmp_path, traces.kernel())
    put_in_place_of(folder / name)
    for command in ("check", "repair", "stats"):
        assert "regular file" in errors(command, folder)["unreadable-file"]


@pytest.mark.parametrize("name", ["kernel-1.trace", "kernelslist"])
def test_a_pipe_or_device_for_a_raw_kernel_or_list(tmp_path, put_in_place_of, name):
    folder = traces.folder(tmp_path, traces.raw_kernel(), suffix=".trace")
    put_in_place_of(folder / name)
    assert any("regular file" in message for message in errors("process", folder).values())


def test_a_pipe_or_device_for_the_statistics_is_no_witness(tmp_path, put_in_place_of):
    folder = traces.folder(tmp_path / "traces", traces.kernel())
    put_in_place_of(folder / "stats.csv")
    assert errors("check", folder, status=0) == {}
    assert errors("repair", folder, "-o", tmp_path / "copy", status=0) == {}
