"""Reports on a tree of trace folders."""

import shlex

import pytest

from tests.support.traces import FAULTY, VALID, folder, kernel
from tracefix import api


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder(tmp_path / "hw_run/ada/traces", kernel(binary_version=89))
    folder(tmp_path / "hw_run/bfs/traces", VALID)
    folder(tmp_path / "hw_run/my#mlp/traces", FAULTY, VALID, FAULTY)
    folder(tmp_path / "hw_run/old-mlp/traces", FAULTY)
    return "hw_run"


TABLE = [
    "verdict  runs on            main fault        folder",
    "failed   none               unsupported-arch  hw_run/ada/traces",
    "ok       1.2 1.3 dev25 2.0  -                 hw_run/bfs/traces",
    "failed   dev25 2.0          post-exit         'hw_run/my#mlp/traces'",
    "failed   dev25 2.0          post-exit         hw_run/old-mlp/traces",
    "4 folders, 3 failed",
]


def test_the_report_ends_with_a_table(cli, tree):
    assert cli("check", tree, status=1).stdout.splitlines()[-len(TABLE) :] == TABLE


def test_the_concise_report_has_a_line_for_each_rule_and_folder(cli, tree):
    assert cli("check", tree, "--format", "concise", status=1).stdout.splitlines() == [
        "error: unsupported-arch, 1 time: hw_run/ada/traces/kernel-1.traceg:7",
        "error: post-exit, 3 times in 3 files: 'hw_run/my#mlp/traces/kernel-1.traceg':25",
        *TABLE,
    ]


def test_paths_and_commands_can_be_pasted(cli, tree):
    lines = [line[13:] for line in cli("check", tree, env={"COLUMNS": "60"}).stdout.splitlines()]
    places = [line for line in lines if line.startswith(("hw_run/", "'hw_run/"))]
    assert len(places) == 2
    for place in places:
        cli("show", shlex.split(place)[0].rpartition(":")[0], status=0)
    for command in (line for line in lines if line.startswith("tracefix ")):
        cli(*shlex.split(command)[1:], status=0)
    cli("check", tree, status=0)


def test_a_repair_names_every_folder_that_it_changed(cli, tmp_path):
    folders = [folder(tmp_path / f"app-{number}", FAULTY) for number in range(12)]
    output = cli("repair", tmp_path, status=0).stdout
    assert [path for path in folders if f"{path} (1 file)" not in output] == []


@pytest.mark.parametrize(
    "pattern", ["old-*", "old-mlp/", "old-mlp/traces", "./hw_run/old-mlp", "*/old-*/traces"]
)
def test_exclude_matches_a_name_or_a_path(tree, pattern):
    report = api.check(tree, exclude=pattern)
    assert [verdict.folder.split("/")[1] for verdict in report.folders] == ["ada", "bfs", "my#mlp"]
    (notice,) = report.notices
    assert "--exclude" in notice and "old-mlp" in notice


def test_exclude_applies_to_a_path_that_was_given(tree):
    assert api.check("hw_run/bfs", "hw_run/ada", exclude=["ada"]).ok


def test_excluding_everything_is_not_ok(cli, tree):
    assert "leaves no trace folder" in cli("check", tree, "--exclude", "traces", status=2).stderr


def test_a_notice_in_a_tree_names_its_folder(tree):
    notices = api.repair(tree, substitute="FNEW=FADD", dry_run=True).report.notices
    assert notices[1].startswith("hw_run/bfs/traces: --substitute FNEW=FADD changed no line")


@pytest.mark.parametrize(
    "command", [["process"], ["convert", "--to", "xz"], ["select", "--kernels", "1", "-o", "out"]]
)
def test_a_command_that_does_not_check_calls_no_folder_ok(cli, tree, tmp_path, command):
    (tmp_path / "hw_run/bfs/traces/kernel-1.traceg").write_bytes(b"")
    (tmp_path / "hw_run/bfs/traces/kernelslist.g").write_text("kernel-2.traceg\n")
    table = cli(*command, tree, status=1).stdout.splitlines()[-5:-1]
    assert sorted(row.split()[0] for row in table) == ["done", "done", "done", "failed"]


@pytest.mark.parametrize("name", ["kernel-1.traceg", "kernelslist.g"])
def test_the_sarif_file_never_replaces_a_trace(cli, tree, tmp_path, name):
    path = tmp_path / "hw_run/bfs/traces" / name
    before = path.read_bytes()
    assert "is not a SARIF report" in cli("check", "--sarif-file", path, tree, status=2).stderr
    assert path.read_bytes() == before


def test_the_sarif_file_replaces_an_earlier_report(cli, tree, tmp_path):
    cli("check", "--sarif-file", "report", tree, status=1)
    cli("check", "--sarif-file", "report", "hw_run/bfs", status=0)
    assert '"results": []' in (tmp_path / "report").read_text()


def test_stats_and_undo_print_paths_that_can_be_pasted(cli, tree):
    assert "   'hw_run/my#mlp/traces/kernel-2.traceg'" in cli("stats", tree).stdout.splitlines()
    cli("repair", tree)
    assert "  'hw_run/my#mlp/traces'" in cli("undo", "--list", tree).stdout.splitlines()


def test_undo_wraps_its_sentences(cli, tree, tmp_path):
    cli("repair", "hw_run/old-mlp")
    (tmp_path / "hw_run/old-mlp/traces/kernel-1.traceg").write_text("edited")
    output = cli("undo", tree, env={"COLUMNS": "80"}, status=0).stdout
    assert "was edited" in output and max(map(len, output.splitlines())) <= 80


@pytest.mark.parametrize("columns", ["40", "60", "80", "300"])
def test_a_command_in_a_notice_is_not_wrapped(cli, tree, columns):
    cli("repair", "hw_run/my#mlp")
    arguments = "convert", "hw_run/my#mlp", "--to", "xz", "--no-backup"
    output = cli(*arguments, env={"COLUMNS": columns}, status=0).stdout
    assert " tracefix clean 'hw_run/my#mlp/traces'\n" in output
