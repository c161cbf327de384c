"""The command line as a user meets it: paths, exit status, terminals and pipes."""

import os
import pty
import subprocess
import sys

import pytest

import tracefix
from tracefix.cli import terminal
from traces import FIXTURES, POST_EXIT_WARP, SOUND_WARP, folder, kernel, one_warp, snapshot

TRACEFIX = [sys.executable, "-m", "tracefix"]
FAULTY = one_warp(POST_EXIT_WARP)


def in_terminal(*arguments, stream="stdout", command=TRACEFIX, **environment):
    ours, theirs = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, stream: theirs}
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    with subprocess.Popen([*command, *map(str, arguments)], env=environment, **streams):
        os.close(theirs)
        output = b""
        try:
            while data := os.read(ours, 65536):
                output += data
        except OSError:
            os.close(ours)
    return output.decode()


def test_version():
    assert (
        subprocess.check_output([*TRACEFIX, "--version"], text=True)
        == f"tracefix {tracefix.__version__}\n"
    )


def test_a_check_loads_nothing_that_it_does_not_need():
    log = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tracefix", "check", FIXTURES / "mlp", "-j1"],
        capture_output=True,
        text=True,
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "tracefix.checker.engine" in loaded
    assert loaded.isdisjoint({"rich", "yaml", "distributed", "dask", "multiprocessing"})


def test_the_path_defaults_to_traces_and_then_to_here(cli, tmp_path, monkeypatch):
    folder(tmp_path, kernel())
    monkeypatch.chdir(tmp_path)
    assert cli("check", status=0).stdout == ".: ok (1 kernel, 0 errors)\n"
    folder(tmp_path / "traces", FAULTY)
    assert "cure:      tracefix repair traces\n" in cli("check", status=1).stdout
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


def test_one_bad_file_does_not_stop_the_run(cli_json, tmp_path):
    folder(tmp_path, bytes(range(256)) * 9, b"", FAULTY)
    (tmp_path / "kernel-2.traceg").unlink()
    (tmp_path / "kernel-2.traceg").symlink_to("nowhere")
    findings = cli_json("check", tmp_path, status=1)["findings"]
    assert [each["rule"] for each in findings] == ["bad-header", "unreadable-file", "post-exit"]
    assert "binary data" in findings[0]["message"]
    assert len(cli_json("repair", tmp_path, status=1)["written"]) == 1


def test_a_kernel_with_old_mac_line_ends_is_not_taken_for_a_cut_one(cli, tmp_path):
    assert (
        "end in CR alone"
        in cli("check", folder(tmp_path, kernel().replace(b"\n", b"\r")), status=1).stdout
    )


def test_what_was_not_read_is_not_clean_whichever_rules_are_on(cli, tmp_path):
    folder(tmp_path, b"\0" * 100)
    assert "bad-header" in cli("check", tmp_path, "--select", "post-exit", status=1).stdout


def test_a_tree_has_a_verdict_for_each_folder(cli, cli_json, tmp_path):
    folder(tmp_path / "hw_run/bfs/traces", kernel())
    folder(tmp_path / "hw_run/mlp/traces", FAULTY, FAULTY)
    other = folder(tmp_path / "other", kernel())
    report = cli_json("check", tmp_path / "hw_run", other, other, status=1)
    assert [(each["ok"], each["kernels"]) for each in report["folders"]] == [
        (True, 1),
        (False, 2),
        (True, 1),
    ]
    assert report["findings"][0]["file"] == "mlp/traces/kernel-1.traceg"
    assert cli("check", tmp_path).stdout.endswith("3 folders, 1 failed\n")


def test_strict_fails_on_warnings(cli, tmp_path):
    folder(tmp_path, kernel(), kernel(), listing="kernel-1.traceg\n")
    cli("check", tmp_path, status=0)
    cli("check", tmp_path, "--strict", status=1)


def test_one_fault_in_many_kernels_is_one_short_entry(cli, tmp_path):
    folder(tmp_path, *[kernel([[POST_EXIT_WARP] * 3])] * 200)
    output = cli("check", tmp_path, status=1).stdout
    assert "error: post-exit, 600 times in 200 files" in output and "and 180 more" in output
    assert len(output.splitlines()) < 16


def test_one_wrong_byte_among_repeated_lines_is_found(cli_json, tmp_path):
    text = kernel([[SOUND_WARP] * 8] * 6)
    start = text.index(b"thread block = 3")
    for at in range(start, start + 260):
        folder(tmp_path, text[:at] + b"?" + text[at + 1 :])
        # In place of a warp's last newline it is a surplus token, which every simulator ignores.
        harmless = text[at - 1 : at + 2] == b" \n\n"
        assert cli_json("check", tmp_path)["ok"] == harmless


def test_a_dry_run_says_the_same_and_writes_nothing(cli_json, tmp_path):
    folder(tmp_path, FAULTY.replace(b"\n", b"\r\n"), kernel(), kernel()[:-30])
    before = snapshot(tmp_path, backups=True)
    planned = cli_json("repair", tmp_path, "--dry-run", status=0)
    assert snapshot(tmp_path, backups=True) == before
    assert cli_json("repair", tmp_path, status=0) == planned | {"dry_run": False}


def test_no_backup_keeps_none(cli, tmp_path):
    cli("repair", folder(tmp_path, FAULTY), "--no-backup", status=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kernel-1.traceg", "kernelslist.g"]
    assert cli("undo", tmp_path, status=0).stdout == "Nothing to undo.\n"


def test_colour_is_for_terminals_and_obeys_no_color(tmp_path):
    folder(tmp_path, FAULTY)
    assert "\x1b[" in in_terminal("check", tmp_path)
    assert "\x1b" not in in_terminal("check", tmp_path, NO_COLOR="1")
    piped = subprocess.run([*TRACEFIX, "check", tmp_path], capture_output=True)
    assert b"\x1b" not in piped.stdout and not piped.stderr


def test_progress_goes_to_a_terminal_on_stderr():
    at_once = (
        f"import {terminal.__name__} as t, tracefix.cli.main as m; t._QUIET_SECONDS = 0; m.run()"
    )
    output = in_terminal(
        "check", FIXTURES / "mlp", stream="stderr", command=[sys.executable, "-c", at_once]
    )
    assert "checking" in output and "post-exit" not in output


@pytest.mark.parametrize("columns", [20, 50, 80])
@pytest.mark.parametrize(
    "command", [["check", "mlp"], ["stats", "mlp", "--rate"], ["rules"], ["rules", "post-exit"]]
)
def test_narrow_terminals(cli, monkeypatch, command, columns):
    monkeypatch.chdir(FIXTURES)
    lines = cli(*command, env={"COLUMNS": str(columns)}).stdout.splitlines()
    assert max(map(len, lines)) <= max(columns, 70)


@pytest.mark.parametrize(("command", "status"), [("check", 1), ("stats", 0)])
def test_a_closed_pipe_changes_nothing(command, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*TRACEFIX, command, FIXTURES / "mlp"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"")


def test_an_ascii_terminal_gets_no_traceback():
    done = subprocess.run(
        [*TRACEFIX, "stats", FIXTURES / "mlp"],
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("tracefix re", "repair"),
        ("tracefix rules post", "post-exit"),
        ("tracefix check --sim d", "dev25"),
    ],
)
def test_shell_completion(words, offered):
    request = {
        "_TRACEFIX_COMPLETE": "bash_complete",
        "COMP_WORDS": words,
        "COMP_CWORD": str(words.count(" ")),
    }
    assert (
        subprocess.check_output(TRACEFIX, env={**os.environ, **request}, text=True)
        == f"plain,{offered}\n"
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--select", "postexit"], "did you mean 'post-exit'?"),
        (["--sim", "1.4"], "one of 1.2, 1.3, dev25, 2.0"),
        (["--memory", "lots"], "such as 512M"),
        (["--substitute", "F2FP"], "OLD=NEW"),
        (["--relabel", "89"], "the tables are those of"),
        (["--gpu-config", "absent.config"], "absent.config: No such file"),
    ],
)
def test_a_wrong_flag_is_explained_and_nothing_is_written(cli, tmp_path, flags, said):
    before = snapshot(folder(tmp_path, FAULTY), backups=True)
    assert said in cli("repair", tmp_path, *flags, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before
