"""A command that is stopped leaves no worker process behind."""

import os
import signal

import pytest

from tests.support import traces
from tests.support.stuck_repair import TIMEOUT, stuck_repair
from tests.support.traces import FAULTY, snapshot
from tracefix import api


@pytest.mark.parametrize(
    ("how", "jobs", "status", "message"),
    [
        ("ctrl-c", 1, 130, "interrupted"),
        ("ctrl-c", 2, 130, "interrupted"),
        ("terminate", 1, -signal.SIGTERM, ""),
        ("terminate", 2, -signal.SIGTERM, ""),
        ("kill", 2, -signal.SIGKILL, ""),
        ("kill-worker", 2, 2, "a worker process was killed"),
    ],
)
def test_a_stopped_repair_leaves_no_worker(how, jobs, status, message, tmp_path):
    path = traces.folder(tmp_path, *[FAULTY] * 16)
    before = snapshot(path)
    with stuck_repair(path, jobs) as (process, workers):
        if how == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        elif how == "terminate":
            os.killpg(process.pid, signal.SIGTERM)
        else:
            os.kill(process.pid if how == "kill" else workers[0], signal.SIGKILL)
        # The pipes end only when every worker, each of which holds them, has gone.
        errors = process.communicate(timeout=TIMEOUT)[1].decode()
    assert process.returncode == status
    assert message in errors
    assert len(errors.splitlines()) == bool(message), errors
    assert snapshot(path, backups=how != "kill") == before
    assert api.repair(path).ok
    assert not (path / ".tracefix/tmp").exists()
