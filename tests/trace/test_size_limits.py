"""Oversized input gives a clear finding, in a process that has 2 GB and a minute."""

import pytest

from tests.support import traces
from tests.support.limited_process import errors, run, with_long_line
from tests.support.traces import VALID_WARP
from tracefix.trace import limits
from tracefix.trace.tracer_stats import parse_rows

HUGE_GRID = (2147483647, 65535, 65535)


@pytest.mark.parametrize(("raw", "grid"), [(False, HUGE_GRID), (True, (*HUGE_GRID[:2], 32768))])
def test_a_huge_grid_costs_only_its_bytes(tmp_path, raw, grid):
    make, suffix = (traces.raw_kernel, ".trace") if raw else (traces.kernel, ".traceg")
    last = b"2147483646 65534 32767 0 " if raw else b"= 2147483646,65534,65534"
    text = make([[VALID_WARP]] * 2, grid=grid)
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
    assert "exceeds the limit" in errors("check", folder)["bad-header"]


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


def test_salvage_drops_a_long_line_from_a_truncated_kernel(tmp_path):
    folder = traces.folder(tmp_path, b"")
    before, _, after = traces.kernel().partition(b"FADD")
    with_long_line(folder / "kernel-1.traceg", before, after[:-12])
    assert errors("repair", folder, "--salvage", "--no-backup", status=0) == {}
    expected = traces.one_warp(VALID_WARP[:2] + VALID_WARP[3:])
    assert traces.without_marks((folder / "kernel-1.traceg").read_bytes()) == expected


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
    folder = traces.folder(tmp_path, traces.one_warp([*lines, VALID_WARP[-1]]))
    assert "than the limit" in errors("check", folder)["bad-instruction"]
