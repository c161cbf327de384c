"""Grouping and repairing on a disk that has too little space."""

import io
import resource
import shutil
from functools import partial

import pytest

from tests.support.faults import crashed_run, in_child, raw_run
from tests.support.traces import snapshot
from tracefix import api
from tracefix.api import TracefixError
from tracefix.repair import group

pytestmark = pytest.mark.usefixtures("quick_writes")
SPILLING = 400


def repaired(path):
    api.repair(crashed_run(path))


def limited_to(size, function):
    def child():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        return function()

    return in_child(child)


@pytest.mark.parametrize("command", [api.process, api.repair])
@pytest.mark.parametrize("size", [4096, 30_000, 150_000])
def test_spill_onto_a_disk_that_really_refuses(command, size, tmp_path):
    path, spill = raw_run(tmp_path / "traces", SPILLING), tmp_path / "spill"
    spill.mkdir()
    before = snapshot(path)
    run = partial(command, path, memory="1K", tmp=spill)
    error = limited_to(size, run)
    assert isinstance(error, TracefixError)
    assert f"{spill}: File too large" in str(error)
    assert snapshot(path).keys() - before.keys() <= {"kernel-1.traceg"}
    assert not list(spill.iterdir())
    assert run().ok
    assert api.check(path).ok
    api.undo(path)
    assert snapshot(path, backups=True) == before


@pytest.mark.parametrize("container", ["text", "xz", "tracez"])
def test_output_onto_a_disk_that_really_refuses(container, tmp_path):
    path = raw_run(tmp_path, SPILLING)
    before = snapshot(path, backups=True)
    error = limited_to(100, lambda: api.process(path, to=container, delete_raw=True))
    assert isinstance(error, TracefixError)
    assert "File too large" in str(error)
    assert snapshot(path, backups=True) == before


@pytest.mark.parametrize("mode", ["r", "w"])
def test_a_failing_spill_is_not_blamed_on_the_raw_file(mode, tmp_path, monkeypatch):
    path = raw_run(tmp_path / "traces", SPILLING)
    (tmp_path / "spill").touch()
    monkeypatch.setattr(group, "TemporaryFile", lambda dir: io.FileIO(tmp_path / "spill", mode))
    with pytest.raises(TracefixError, match="cannot write"):
        api.process(path, memory="1K")
    assert not (path / "kernelslist.g").exists()


@pytest.mark.parametrize("command", ["process", "repair"])
def test_a_disk_that_clearly_cannot_hold_it_is_refused_first(command, tmp_path, monkeypatch, cli):
    path = raw_run(tmp_path, SPILLING)
    before, usage = snapshot(path), shutil.disk_usage(path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=50_000))
    assert "grouping was not started, because it needs" in cli(command, path, status=2).stderr
    assert snapshot(path, backups=True) == before
    cli("process", path, "--to", "xz", status=0)


@pytest.mark.parametrize("command", ["process", "repair"])
@pytest.mark.parametrize(("flags", "total"), [(["--no-space-check"], 10**9), ([], 0)])
def test_a_disk_that_misreports_its_space(command, flags, total, tmp_path, monkeypatch, cli):
    usage = shutil.disk_usage(tmp_path)._replace(total=total, free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    cli(command, raw_run(tmp_path), *flags, status=0)


@pytest.mark.parametrize("command", [api.undo, api.clean])
def test_a_full_disk_can_be_given_room(command, tmp_path):
    repaired(tmp_path)
    assert len(limited_to(0, lambda: command(tmp_path))) == 1
    assert not (tmp_path / ".tracefix").exists()
