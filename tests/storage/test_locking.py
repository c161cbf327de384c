"""Writing while other processes or threads use the same folder."""

import errno
import fcntl
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.faults import (
    failing,
    raw_run,
)
from tests.support.stuck_repair import stuck_repair
from tests.support.traces import FAULTY, snapshot
from tracefix import api
from tracefix.api import TracefixError
from tracefix.storage.lock import locked
from tracefix.storage.staging import Stager

KERNEL = "kernel-1.traceg"
OWNER = ".tracefix/owner"
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def test_two_writers_exclude_each_other(path, cli):
    with stuck_repair(path, 1):
        for command in ("repair", "process", "undo"):
            assert "another tracefix is writing" in cli(command, path, status=2).stderr
        assert list((path / ".tracefix/tmp").iterdir())
        cli("check", path, status=1)
        cli("repair", path, "--dry-run", status=0)
    cli("repair", path, status=0)


@pytest.mark.parametrize("lockf", [lambda *_: None, failing(errno.ENOSYS)], ids=["local", "absent"])
def test_the_owner_file_excludes_writers_where_the_lock_does_not(lockf, path, cli, monkeypatch):
    monkeypatch.setattr(fcntl, "lockf", lockf)
    with stuck_repair(path, 1) as (process, _):
        for command in ("repair", "undo", "clean"):
            assert f"as process {process.pid}" in cli(command, path, status=2).stderr
    cli("repair", path, status=0)
    cli("undo", path, status=0)
    assert not (path / ".tracefix").exists()


def test_an_owner_on_another_host_is_never_taken_over(path, cli):
    (path / ".tracefix").mkdir()
    (path / OWNER).write_text(json.dumps({"host": "node-17", "pid": 4711}))
    message = cli("repair", path, status=2).stderr
    assert "process 4711 on node-17" in message and f"delete {path / OWNER}" in message
    assert (path / KERNEL).read_bytes() == FAULTY


@needs_proc
@pytest.mark.parametrize(
    "fields", [{"pid": 2**22 + 1}, {"pid": 1, "start_time": "another"}, {"pid": "damaged"}]
)
def test_a_dead_owner_on_this_host_is_taken_over(fields, path, cli):
    (path / ".tracefix").mkdir()
    (path / OWNER).write_text(json.dumps({"host": os.uname().nodename, **fields}))
    cli("repair", path, status=0)
    assert not (path / OWNER).exists()


def test_two_threads_exclude_each_other(path):
    with locked(str(path)), ThreadPoolExecutor(1) as pool:
        assert "another tracefix" in str(pool.submit(api.repair, path).exception())
    assert api.repair(path).ok


@needs_proc
@pytest.mark.parametrize("arguments", [["repair"], ["process"], ["process", "-o", "../out"]])
def test_a_file_that_the_tracer_has_open(arguments, tmp_path, cli, monkeypatch):
    path = raw_run(tmp_path / "traces")
    monkeypatch.chdir(path)
    before = snapshot(tmp_path)
    with open(path / "kernel-2.trace", "ab"):
        assert "still being written" in cli(*arguments, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before
    with open(path / "kernel-2.trace", "rb"):
        cli(*arguments, status=0)


def test_a_file_that_grows_from_another_machine(tmp_path, monkeypatch):
    path, stage = raw_run(tmp_path), Stager.stage

    def grow_and_stage(stager, name, *arguments):
        with open(path / name.removesuffix("g"), "ab") as raw:
            raw.write(b"0 0 0 0 00")
        return stage(stager, name, *arguments)

    monkeypatch.setattr(Stager, "stage", grow_and_stage)
    with pytest.raises(TracefixError, match="changed while it was being read"):
        api.process(path, delete_raw=True)
    assert snapshot(path).keys() == {"kernel-1.trace", "kernel-2.trace", "kernelslist"}


@pytest.mark.parametrize("command", [api.repair, api.process])
@pytest.mark.parametrize("list_exists", [False, True])
def test_a_list_that_is_edited_meanwhile(command, list_exists, tmp_path, monkeypatch):
    path, stage = raw_run(tmp_path), Stager.stage
    if list_exists:
        (path / "kernelslist.g").write_text("kernel-1.tr")

    def edit_and_stage(*arguments):
        (path / "kernelslist.g").write_text("kernel-2.traceg\n")
        return stage(*arguments)

    monkeypatch.setattr(Stager, "stage", edit_and_stage)
    with pytest.raises(TracefixError, match=r"kernelslist\.g changed while it was being read"):
        command(path)
    assert (path / "kernelslist.g").read_text() == "kernel-2.traceg\n"
