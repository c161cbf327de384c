"""A tree walk checks each place that may hold traces, or says that it did not."""

import pytest

from tests.support.faults import raw_run
from tests.support.traces import FAULTY, VALID, folder, rules_of
from tracefix import api


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder(tmp_path / "tree/good/traces", VALID)
    return tmp_path / "tree"


def verdicts(report):
    return {each.folder.removeprefix("tree/"): each.ok for each in report.folders}


@pytest.mark.parametrize("name", ["bert.traces", "a.trace.d/traces", "kernels.traces", "data_dirs"])
def test_a_folder_is_checked_whatever_its_name(name, tree):
    folder(tree / name, FAULTY)
    assert verdicts(api.check("tree")) == {name: False, "good/traces": True}


def dangling_link(path):
    path.parent.mkdir()
    path.symlink_to("/unmounted/traces")


def looping_link(path):
    path.parent.mkdir()
    path.symlink_to(path.name)


def empty_folder(path):
    path.mkdir(parents=True)


def folder_with_only_a_log(path):
    path.mkdir(parents=True)
    (path / "tracer.log").write_text("no CUDA-capable device is detected\n")


@pytest.mark.parametrize(
    "command",
    ["check", "repair", "repair -o out", "process", "convert --to xz -o out", "select -o out"],
)
@pytest.mark.parametrize(
    "make", [dangling_link, looping_link, empty_folder, folder_with_only_a_log]
)
def test_a_place_without_traces_is_an_error_and_the_rest_is_done(make, command, tree, cli_json):
    make(tree / "failed/traces")
    report = cli_json(*command.split(), "tree", status=1)
    assert [each["folder"] for each in report["findings"]] == ["tree/failed/traces"]
    assert [each["kernels"] for each in report["folders"] if each["ok"]] == [1]


def test_process_reports_a_run_that_traced_nothing(tree):
    raw_run(tree / "raw")
    (tree / "off").mkdir()
    (tree / "off/stats.csv").write_text("kernel id, kernel mangled name\n")
    assert verdicts(api.process("tree").report) == {"good/traces": True, "raw": True, "off": False}


@pytest.mark.parametrize("mode", [0o444, 0o111, 0])
@pytest.mark.parametrize("command", ["check", "repair"])
def test_a_parent_that_cannot_be_searched(mode, command, as_user):
    folder(as_user.top / "good", VALID)
    folder(as_user.top / "closed/traces", VALID).parent.chmod(mode)
    status, output = as_user(command, ".")
    assert (status, "Permission denied" in output) == (1, True)
    assert [row.split()[0] for row in output.splitlines() if row.endswith(" good")] == ["ok"]


def test_the_benchmark_data_is_not_searched(tree, tmp_path):
    folder(tmp_path / "inputs/traces", FAULTY)
    (tree / "good/data_dirs").symlink_to(tmp_path / "inputs")
    (tree / "good/data").symlink_to(tmp_path / "absent")
    report = api.check("tree")
    assert (verdicts(report), report.notices) == ({"good/traces": True}, [])


def test_what_is_no_failed_run(tree):
    (tree / "empty").mkdir()
    (tree / "notes.txt").write_text("")
    folder(tree / "traces/app", VALID)
    (tree / "links/traces").mkdir(parents=True)
    (tree / "links/traces/latest").symlink_to(tree / "good")
    (tree / "0-link").symlink_to(tree / "good")
    assert verdicts(api.check("tree")) == {"good/traces": True, "traces/app": True}


def test_a_dangling_kernel_is_reported_once(tree):
    (tree / "good/traces/kernel-1.traceg").unlink()
    (tree / "good/traces/kernel-1.traceg").symlink_to("absent")
    assert rules_of(api.check("tree")) == ["unreadable-file"]


def test_what_is_passed_over_is_named(tree):
    folder(tree / ".snapshot/traces", FAULTY)
    (tree / ".git").mkdir()
    (tree / "gpgpusim.config").symlink_to("absent")
    (folder(tree / "good/traces/spare", FAULTY) / "kernelslist.g").unlink()
    (tree / "good/traces/app").symlink_to("absent")
    (tree / "library/traces").mkdir(parents=True)
    (tree / "library/traces/__init__.py").touch()
    report = api.check("tree")
    assert report.ok
    assert sorted(notice.partition(": ")[2] for notice in report.notices) == [
        "tree/.snapshot",
        "tree/good/traces/spare",
        "tree/gpgpusim.config, tree/good/traces/app",
        "tree/library/traces",
    ]
    assert api.stats("tree").notices == report.notices


def test_a_writing_command_names_the_nested_folders_that_it_leaves_out(tree):
    folder(tree / "good/traces/small", FAULTY)
    (notice,) = api.repair("tree").report.notices
    assert notice.endswith("(give their paths to include them): tree/good/traces/small")
