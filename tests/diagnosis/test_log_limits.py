"""An oversized log, read by a process that has 2 GB and a minute."""

from tests.support import traces
from tests.support.limited_process import errors, with_long_line


def test_a_long_line_in_a_log(tmp_path):
    folder = traces.folder(tmp_path / "traces", traces.one_warp(traces.POST_EXIT_WARP))
    failure = b"\naccel-sim.out: shader.cc:1: Assertion `active.any() == false' failed.\n"
    with_long_line(tmp_path / "log", b"Processing kernel traces/kernel-1.traceg\n", failure)
    assert "post-exit" in errors("diagnose", tmp_path / "log", folder)
