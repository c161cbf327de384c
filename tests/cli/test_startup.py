"""The version, the modules loaded at start-up, and shell completion."""

import os
import subprocess
import sys

import pytest

import tracefix
from tests.support.traces import (
    FIXTURES,
)

TRACEFIX = [sys.executable, "-m", "tracefix"]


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
    assert loaded.isdisjoint(
        f"tracefix.{module}"
        for module in (
            "cli.writing",
            "results",
            "simulators.gpu_config",
            "simulators.synchronisation.kernel",
            "storage",
        )
    )


def test_a_misspelt_command_is_refused():
    run = subprocess.run([*TRACEFIX, "chek"], capture_output=True, text=True)
    assert run.returncode == 2
    assert "No such command 'chek'" in run.stderr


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
