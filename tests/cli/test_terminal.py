"""Colour, progress, narrow terminals and closed pipes."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support.traces import (
    FAULTY,
    FIXTURES,
    folder,
)
from tracefix.cli import terminal

TRACEFIX = [sys.executable, "-m", "tracefix"]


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
    if "Example:" in lines:  # A rule's example is printed as it is.
        del lines[lines.index("Example:") : lines.index("", lines.index("Example:"))]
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
