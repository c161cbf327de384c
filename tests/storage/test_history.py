"""Choosing which commands to undo in a tree, and listing them."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import traces
from tests.support.traces import snapshot
from tests.support.tracing_runs import as_format_1, post_process, trace
from tracefix import api


@pytest.fixture
def output_tree(tmp_path, cli, monkeypatch):
    """Return the state of `out` after `process`. A repair then changes only `out/a`."""
    monkeypatch.chdir(tmp_path)
    trace(tmp_path / "hw/a/traces")
    traces.folder(tmp_path / "hw/b/traces", traces.raw_kernel(), suffix=".trace")
    cli("process", "hw", "-o", "out", status=0)
    processed = snapshot(tmp_path / "out", backups=True)
    cli("repair", "out", status=0)
    return processed


def folders_of(undone):
    return [each.folder for each in undone]


def test_last_leaves_earlier_commands_and_names_their_folders(project, cli):
    cli("select", "a/traces", "-o", "small", status=0)
    cli("convert", "b/traces", "-o", "packed", "--to", "xz", status=0)
    cli("repair", "a", status=0)
    before = snapshot(project, backups=True)
    cli("repair", "c", status=0)
    output = cli("undo", "--last", status=0).stdout
    assert snapshot(project, backups=True) == before
    assert output.splitlines() == [
        "c/traces: undid repair: 1 file restored, 0 removed",
        "These folders were not changed, because earlier commands wrote them:",
        "  a/traces",
        "  packed",
        "  small",
    ]


def test_the_hint_undoes_all_folders_of_the_command_and_no_other(project, cli):
    cli("repair", "b", status=0)
    before = snapshot(project, backups=True)
    lines = cli("repair", ".", status=0).stdout.splitlines()
    (hint,) = [line.removeprefix("To undo this: ") for line in lines if "undo" in line]
    assert hint == "tracefix undo --last ."
    cli(*shlex.split(hint)[1:], status=0)
    assert snapshot(project, backups=True) == before


def test_last_after_process_and_repair_of_a_tree(output_tree, tmp_path, cli):
    assert "  out/b/traces" in cli("undo", "--last", "out", status=0).stdout
    assert snapshot(tmp_path / "out", backups=True) == output_tree
    cli("undo", "--last", "out", status=0)
    assert os.listdir("out") == []


def test_a_plain_undo_takes_each_folder_of_an_output_tree_back_by_one(output_tree, tmp_path):
    assert [each.command for each in api.undo("out")] == ["process", "repair"]
    only_a = {name: digest for name, digest in output_tree.items() if name.startswith("a/")}
    assert snapshot(tmp_path / "out") == only_a
    assert [each.command for each in api.undo("out")] == ["process"]
    assert os.listdir("out") == []


def test_a_plain_undo_reverts_a_source_after_the_output_that_needs_it(project):
    before = snapshot(project)
    api.repair("a")
    api.select("a/traces", "z")
    assert folders_of(api.undo(".")) == ["a/traces", "z"]
    assert snapshot(project, backups=True) == before


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (("10:00:00", "10:00:00", "10:00:00"), "abc"),
        (("10:00:00", "10:00:40", "10:01:20"), "abc"),
        (("09:00:00", "10:00:00", "10:00:01"), "bc"),
        (("10:00:09", "10:00:00", "10:00:01"), "a"),
    ],
)
def test_last_in_format_1_takes_what_evidently_ran_together(times, expected, project):
    api.repair(".")
    for name, time in zip("abc", times, strict=True):
        as_format_1(project / name, f"2026-01-01T{time}")
    assert folders_of(api.undo(".", last=True)) == [f"{name}/traces" for name in expected]


def test_last_in_format_1_leaves_another_command_of_the_same_moment(project):
    api.process(trace(project / "0/traces"))
    api.repair("a")
    as_format_1(project / "0", "2026-01-01T10:00:00")
    as_format_1(project / "a", "2026-01-01T10:00:01")
    assert folders_of(api.undo(".", last=True)) == ["a/traces"]


def test_an_interrupted_undo_of_the_last_command_is_finished_by_the_next(project):
    api.repair("a")
    before = snapshot(project, backups=True)
    api.repair(".")
    api.undo("c")
    assert folders_of(api.undo(".", last=True)) == ["b/traces"]
    assert snapshot(project, backups=True) == before


def test_last_follows_the_links_that_the_command_followed(project):
    before = snapshot(project)
    (project / "a").rename(project / ".store")
    (project / "a").symlink_to(".store")
    (project / "0-latest").symlink_to("b")
    api.repair(".")
    assert folders_of(api.undo(".", last=True)) == ["a/traces", "b/traces", "c/traces"]
    assert sorted(snapshot(project, backups=True).values()) == sorted(before.values())


def test_a_path_through_a_link_and_back_means_what_the_system_says(project):
    post_process(project / "traces")
    (project / "run").symlink_to("a/traces")
    api.repair("traces")
    api.repair("a")
    api.clean("run/../traces")
    assert [str(path.parent) for path in Path().rglob(".tracefix")] == ["traces"]


def test_a_plain_undo_names_the_output_tree_that_it_does_not_take(project, cli):
    api.convert("a", "out", to="xz")
    assert cli("undo", status=0).stdout.endswith("or use --last:\n  out\n")


def test_a_tree_with_a_read_only_folder_is_refused_before_any_change(as_user):
    for name in "ab":
        post_process(as_user.top / name).chmod(0o777)
    assert as_user("repair", ".")[0] == 0
    (as_user.top / "a").chmod(0o555)
    before = snapshot(as_user.top, backups=True)
    status, output = as_user("undo", ".")
    assert (status, "/a: Permission denied" in output) == (2, True), output
    assert snapshot(as_user.top, backups=True) == before


@pytest.mark.parametrize("flags", [[], ["--last"]])
def test_a_dry_run_reports_what_the_real_one_does(flags, project, cli, cli_json):
    api.repair(".")
    (project / "a/traces/kernel-1.traceg").write_bytes(b"edited")
    before = snapshot(project, backups=True)
    planned = cli_json("undo", *flags, "--dry-run", status=0)
    assert cli("undo", *flags, "-n", status=0).stdout.startswith("Dry run")
    assert snapshot(project, backups=True) == before
    assert cli_json("undo", *flags, status=0) == planned | {"dry_run": False}
    assert planned["undone"][0]["edited"] == ["kernel-1.traceg"]


def test_the_list_has_each_command_once_and_the_newest_first(project, cli, cli_json):
    assert cli("undo", "--list", status=0).stdout == "There are no recorded commands to undo.\n"
    api.repair(".")
    api.select("a/traces", "small")
    before = snapshot(project, backups=True)
    commands = cli_json("undo", "--list", status=0)["commands"]
    assert [(each["command"], each["folders"], each["files"]) for each in commands] == [
        ("select", ["small"], 4),
        ("repair", ["a/traces", "b/traces", "c/traces"], 3),
    ]
    assert "repair: 3 files in\n  a/traces\n" in cli("undo", "--list", status=0).stdout
    assert snapshot(project, backups=True) == before


def undo_on_a_terminal(answer, *arguments):
    controller, terminal = os.openpty()
    os.write(controller, answer)
    command = [sys.executable, "-m", "tracefix", "undo", *arguments]
    done = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal, timeout=60)
    shown = os.read(controller, 1 << 16).decode()
    os.close(terminal)
    os.close(controller)
    return done.returncode, shown


def test_on_a_terminal_several_commands_need_a_yes(project):
    original = snapshot(project)
    api.repair("a")
    api.repair(".")
    before = snapshot(project, backups=True)
    for answer in (b"\n", b"\x04"):
        status, shown = undo_on_a_terminal(answer)
        assert (status, snapshot(project, backups=True)) == (2, before)
        assert "would undo 2 commands" in shown and "a/traces" in shown
    assert undo_on_a_terminal(b"y\n")[0] == 0
    assert snapshot(project, backups=True) == original


def test_on_a_terminal_one_command_needs_none(project):
    api.repair(".")
    status, shown = undo_on_a_terminal(b"")
    assert status == 0 and "Undo all" not in shown
