"""Replay regions and TMA transfers, as the tracer of release 2.0 writes them."""

import pytest

from tests.support.cases import END, EXIT, HOPPER, MOV, START, TRYWAIT, around, numbered, row
from tests.support.traces import folder, one_warp, raw_kernel
from tracefix import api

SOME_EXIT = "0f00 0000fcff 0 EXIT 0 0"
BRANCH = "0f10 ffff0300 0 BRA 0 0"


def errors(path):
    findings = api.check(path, sim="2.0").findings
    return {finding.rule for finding in findings if finding.severity == "error"}


@pytest.mark.parametrize("lineinfo", [0, 1])
@pytest.mark.parametrize(
    ("lines", "is_complete"),
    [
        ([MOV, START, SOME_EXIT], True),
        ([MOV, START, SOME_EXIT, BRANCH], True),
        ([MOV, START, SOME_EXIT, "0f20 ffff0300 0 EXIT 0 0"], True),
        ([MOV, START, SOME_EXIT, END, "0f20 ffff0300 0 EXIT 0 0"], True),
        ([MOV, START, SOME_EXIT, END], False),
        ([MOV, SOME_EXIT, START, BRANCH], False),
        ([MOV, START, TRYWAIT], False),
    ],
)
def test_an_exit_in_an_open_region_ends_the_warp(lines, is_complete, lineinfo, tmp_path):
    lines, values = numbered(lines) if lineinfo else lines, {"enable_lineinfo": lineinfo, **HOPPER}
    grouped = folder(tmp_path / "grouped", one_warp(lines, **values))
    raw = folder(tmp_path / "raw", raw_kernel([[lines]], **values), suffix=".trace")
    assert ("missing-exit" not in errors(grouped)) == is_complete
    assert ("truncated-kernel" not in errors(raw)) == is_complete
    if is_complete:
        assert "post-exit" not in {finding.rule for finding in api.check(grouped).findings}


@pytest.mark.parametrize("last_lines", [[SOME_EXIT], [SOME_EXIT, BRANCH]])
def test_removing_the_markers_writes_the_exit_that_was_left_out(tmp_path, last_lines):
    lines = [MOV, START, *last_lines]
    assert api.repair(folder(tmp_path, one_warp(lines, layout="6")), sim="1.3").ok
    assert " ffff0300 0 EXIT " in (tmp_path / "kernel-1.traceg").read_text()


def test_a_marker_has_no_lanes(tmp_path):
    lines = ["0000 000000ff 1 R1 MOV 0 0", START, "0010 000000ff 0 EXIT 0 0"]
    assert errors(folder(tmp_path, one_warp(lines, threads=8, **HOPPER))) == set()


def test_markers_are_lines_but_not_instructions(tmp_path):
    folder(tmp_path, one_warp([MOV, START, EXIT], **HOPPER))
    (tmp_path / "stats.csv").write_text(row("3,3\n")["stats.csv"])
    (kernel,) = api.stats(tmp_path).kernels
    assert (kernel.warp_instructions, kernel.thread_instructions) == (2, 64)
    assert api.check(tmp_path, sim="2.0").findings == []


@pytest.mark.parametrize(
    ("transfer", "is_valid"),
    [
        *((f"UBLKCP.S.S 0 16 0x01000400 0 64 0 4 0x0 {count}", True) for count in range(5)),
        ("UBLKRED.S.S.ADD 0 16 0x01000400 0 64 0 3 4", True),
        ("UTMALDG.2D 0 32 0x00000400 0 64 64 4 0x7f0000001000 4 32", True),
        ("UTMALDG.2D 0 32 0x00000400 0 128 0 4 0x7f0000001000 4 32", False),
        ("UBLKCP.S.G 0 16 0x00000400 0 64 0 3 4 0x7f0000001000", False),
    ],
)
def test_a_transfer_lists_only_its_global_addresses_within_bounds(transfer, is_valid, tmp_path):
    folder(tmp_path, around(f"0300 00000001 0 {transfer}", **HOPPER))
    assert ("bad-addresses" not in errors(tmp_path)) == is_valid
