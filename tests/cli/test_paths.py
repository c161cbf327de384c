"""The ways to name a folder, a kernel list or a kernel on the command line."""

import pytest

from tests.support.traces import FAULTY, folder, kernel, rules_of, snapshot
from tracefix import api

STATISTICS = "kernel id, kernel mangled name\nkernel-1.trace, k, 1, 1, 1, 1, 32, 1, 1, 32, 5,5\n"


def test_the_path_defaults_to_traces_and_then_to_here(cli, tmp_path, monkeypatch):
    folder(tmp_path, kernel())
    monkeypatch.chdir(tmp_path)
    assert (
        cli("check", status=0).stdout
        == ".: ok (1 kernel, 0 errors). Runs on 1.2, 1.3, dev25, 2.0\n"
    )
    folder(tmp_path / "traces", FAULTY)
    assert "fix:       tracefix repair traces\n" in cli("check", status=1).stdout
    cli("repair", status=0)
    cli("check", "traces/", status=0)


@pytest.mark.parametrize("name", ["kernelslist.g", "kernel-2.traceg"])
def test_a_list_or_a_kernel_is_a_path(cli_json, tmp_path, name):
    folder(tmp_path, kernel(), FAULTY)
    assert [each["file"] for each in cli_json("check", tmp_path / name, status=1)["findings"]] == [
        "kernel-2.traceg"
    ]
    assert cli_json("repair", tmp_path / name, status=0)["written"] == [
        str(tmp_path / "kernel-2.traceg")
    ]


@pytest.mark.parametrize(
    "command", ["check", "repair", "undo", "process", "stats", "show", "diagnose"]
)
def test_a_wrong_path_is_named(cli, tmp_path, command):
    result = cli(command, tmp_path / "absent", status=2)
    assert result.stderr == f"tracefix: {tmp_path}/absent: No such file or directory\n"
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["check", "repair"])
def test_an_empty_folder_is_an_error_and_stays_empty(cli, tmp_path, command):
    assert "no kernel files here" in cli(command, tmp_path, status=1).stdout
    assert not any(tmp_path.iterdir())


PAGE_MEMCPY = "MemcpyHtoD,0x00007f0000001000,4096\n"


@pytest.mark.parametrize("command", ["check", "repair"])
@pytest.mark.parametrize(
    ("name", "text"), [("NOTES.txt", "notes\n"), ("stats.csv", STATISTICS), ("empty", "")]
)
def test_a_file_that_is_no_list_is_not_taken_for_one(cli, tmp_path, command, name, text):
    (folder(tmp_path, kernel()) / name).write_text(text)
    before = snapshot(tmp_path, backups=True)
    assert "neither a kernel nor a kernel list" in cli(command, tmp_path / name, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before


@pytest.mark.parametrize(
    "text", [FAULTY, f"# mine\n\n{PAGE_MEMCPY}kernel-1.traceg\n".encode(), b"kernel-1.traceg"]
)
def test_a_kernel_or_list_by_another_name_is_known_by_its_start(tmp_path, text):
    (folder(tmp_path, FAULTY) / "mine.txt").write_bytes(text)
    assert "post-exit" in rules_of(api.check(tmp_path / "mine.txt"))


def test_rate_may_stand_before_the_path(cli, tmp_path):
    folder(tmp_path / "a", kernel())
    folder(tmp_path / "b", kernel())
    output = cli("stats", "--rate", tmp_path, status=0).stdout
    assert "at 500,000 thread" in output and "b/kernel-1.traceg" in output
    cli("stats", tmp_path, "--rate", "0", status=2)
