"""The plain-text report."""

from tests.support.traces import POST_EXIT_WARP, folder, kernel


def test_one_fault_in_many_kernels_is_one_short_entry(cli, tmp_path):
    folder(tmp_path, *[kernel([[POST_EXIT_WARP] * 3])] * 200)
    output = cli("check", tmp_path, status=1).stdout
    assert "error: post-exit, 600 times in 200 files" in output and "and 196 more files" in output
    assert len(output.splitlines()) < 20
