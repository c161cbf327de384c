"""A failure of tracefix itself ends with status 2 and one line, never with status 1."""

import os
import subprocess
import sys

import pytest

from tests.support.traces import VALID, folder

RUN = "from tracefix.__main__ import run; run()"
# A limit on processes does not bind root, so its effect is imitated.
REFUSING = """
import errno, os, threading
from tracefix.parallel import runner
def refuse(*_):
    raise {error}
runner.MIN_POOL_BYTES, {function} = 0, refuse
"""
NO_PROCESS = REFUSING.format(function="os.fork", error="OSError(errno.EAGAIN, 'try again')")
NO_THREAD = REFUSING.format(function="threading.Thread.start", error="RuntimeError")


@pytest.fixture
def check(tmp_path):
    folder(tmp_path, *[VALID] * 16)

    def run(setup="", arguments=("check", tmp_path, "--jobs", "2"), **keywords):
        keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords}
        command = [sys.executable, "-c", f"{setup}\n{RUN}", *arguments]
        return subprocess.run(command, text=True, timeout=60, **keywords)

    return run


def assert_could_not_run(done, words):
    assert done.returncode == 2, done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("tracefix: ") and words in line


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("import sys; sys.modules['_lzma'] = sys.modules['lzma'] = None", "lzma"),
        ("import sys; sys.modules['click'] = None", "click"),
        ("import sys; sys.modules['tracefix.trace._scanner'] = None", "_scanner"),
        (
            "import tracefix.commands.check as c; c.check_folders = None",
            "internal error at check.py",
        ),
        (NO_PROCESS, "ulimit -u"),
        (NO_THREAD, "ulimit -u"),
    ],
    ids=["no lzma", "no click", "no scanner", "a bug", "no process", "no thread"],
)
def test_a_broken_environment(setup, words, check):
    assert_could_not_run(check(setup), words)


def test_a_closed_stdout(check):
    assert_could_not_run(check(preexec_fn=lambda: os.close(1)), "standard output is closed")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["--version"], ["check", "--help"], ["rules"]])
def test_a_full_stdout(arguments, check):
    with open("/dev/full", "w") as full:
        assert_could_not_run(check(arguments=arguments, stdout=full), "No space left")
        assert check(arguments=arguments, stdout=full, stderr=full).returncode == 2


def test_a_closed_stderr_changes_nothing(check):
    done = check(preexec_fn=lambda: os.close(2))
    assert done.returncode == 0 and "ok (16 kernels" in done.stdout
