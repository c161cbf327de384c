"""`show`, which draws the active lanes of one warp."""

import pytest

from tests.support.traces import (
    POST_EXIT_WARP,
    VALID_WARP,
    folder,
    kernel,
    raw_kernel,
)
from tracefix import api


@pytest.mark.parametrize("container", ["text", "xz", "tracez"])
def test_show_draws_a_lane_outliving_its_exit(cli, tmp_path, container):
    long_warp = [VALID_WARP[0]] * 30_000 + POST_EXIT_WARP
    folder(tmp_path / "in", kernel([[VALID_WARP] * 2, [VALID_WARP, long_warp]]))
    path = api.convert(tmp_path / "in", tmp_path / "out", to=container).written[0]
    line = api.check(path).findings[0].line
    for arguments in (
        [path],
        [f"{path}:{line}"],
        [path, "--line", line],
        [path, "--block", "1", "--warp", 1],
    ):
        output = cli("show", *arguments, "-C", 1, status=0).stdout
        assert "block 1,0,0, warp 1" in output
        assert (
            f"> {line} {'X' * 32} 0010 EXIT\n  {line + 1} !{'-' * 31} 0020 FADD R3 R2 R1\n"
            in output
        )


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        (kernel(), ["--line", 999], "no warp at line 999"),
        (kernel(), ["--block", "2,0,0", "--warp", 1], "no warp 1 in block 2,0,0"),
        (kernel(), ["--block", "first"], "X,Y,Z"),
        (raw_kernel(), [], "raw trace"),
        (b"{}", [], "JSON"),
    ],
)
def test_show_says_why_not(cli, tmp_path, text, flags, said):
    assert said in cli("show", folder(tmp_path, text) / "kernel-1.traceg", *flags, status=2).stderr
