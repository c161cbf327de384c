"""The plain-text report."""

import pytest

from tests.support.traces import FAULTY, POST_EXIT_WARP, VALID, folder, kernel


def test_one_fault_in_many_kernels_is_one_short_entry(cli, tmp_path):
    folder(tmp_path, *[kernel([[POST_EXIT_WARP] * 3])] * 200)
    output = cli("check", tmp_path, status=1).stdout
    assert "error: post-exit, 600 times in 200 files" in output and "and 196 more files" in output
    assert len(output.splitlines()) < 20


@pytest.mark.parametrize("command", [["repair"], ["smoke", "--", "false"]])
def test_headings_and_verdicts_fit_the_terminal(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(folder(tmp_path / "traces", FAULTY if command == ["repair"] else VALID))
    output = cli(*command, env={"COLUMNS": "50"}).stdout
    assert output and [line for line in output.splitlines() if len(line) > 50] == []
