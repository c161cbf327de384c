"""No kernel list, journal or link makes a command write outside its folder."""

import json
import os

import pytest

from tests.support import traces
from tests.support.traces import FAULTY, snapshot
from tracefix import api

KERNEL = "kernel-1.traceg"


@pytest.fixture
def outside(tmp_path):
    """A folder that must be the same after the test."""
    folder = traces.folder(tmp_path / "outside", FAULTY)
    (folder / "kernel-2.trace").write_bytes(traces.raw_kernel())
    before = snapshot(folder, backups=True)
    yield folder
    assert snapshot(folder, backups=True) == before
    assert len(os.listdir(folder)) == len(before)


@pytest.mark.parametrize("way", ["../outside", "kernels/../../outside", "kernel-link", None])
@pytest.mark.parametrize(
    "command",
    [
        "repair",
        "repair -o ../out",
        "process --delete-raw",
        "process --delete-raw -o ../out",
        "convert --to xz -o ../out",
        "select -o ../out",
    ],
)
def test_a_list_leads_no_write_outside(way, command, path, outside, cli, monkeypatch):
    (path / "kernels").mkdir()
    (path / "kernel-link").symlink_to(outside)
    way = way or outside
    (path / "kernelslist.g").write_text(f"{way}/{KERNEL}\n{way}/kernel-2.traceg\n")
    (path / "kernelslist").write_text(f"{way}/kernel-2.trace\n")
    monkeypatch.chdir(path)
    cli(*command.split())
    assert set(os.listdir(path.parent)) <= {"traces", "outside", "out"}


def forge(path, *records, state="journal"):
    files = path / ".tracefix/0001/files"
    files.mkdir(parents=True)
    lines = [{"format": 2, "command": "repair", "key": ""}]
    fields = {"xxh3_128": "0", "kernel": False, "sources": []}
    lines += [{"file": name, "backup": backup, **fields} for name, backup in records]
    files.with_name(f"{state}.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
    return files


RECORD_READERS = [("journal", "undo"), ("unfinished", "undo"), ("unfinished", "repair")]


@pytest.mark.parametrize(("state", "command"), RECORD_READERS)
@pytest.mark.parametrize("backup", [None, "1-x"])
@pytest.mark.parametrize(
    "name", [f"../outside/{KERNEL}", "../outside/new", "link/new", None, ".tracefix/lock", ".."]
)
def test_a_record_leads_no_write_outside(name, backup, state, command, path, outside, cli):
    (path / "link").symlink_to(outside)
    files = forge(path, (name or str(outside / KERNEL), backup), state=state)
    (files / "1-x").write_bytes(b"planted")
    assert "leads outside" in cli(command, path, status=2).stderr


@pytest.mark.parametrize(("state", "command"), RECORD_READERS)
def test_a_restored_link_leads_no_write_outside(state, command, path, outside, cli):
    files = forge(path, ("door/new", "1-x"), ("door", "2-door"), state=state)
    (files / "1-x").write_bytes(b"planted")
    (files / "2-door").symlink_to(outside)
    assert "leads outside" in cli(command, path, status=2).stderr


@pytest.mark.parametrize(
    "own",
    ["", "tmp", "lock", "owner", "edited", "set-aside", "0001", "0001/files", "0001/journal.jsonl"],
)
def test_backups_are_not_kept_through_a_link(own, path, outside, cli):
    api.repair(path)
    (path / KERNEL).write_bytes(FAULTY)
    place = path / ".tracefix" / own
    if place.exists():
        place.rename(path / "moved")
    place.symlink_to(outside)
    for command in ["undo"] if own in ("edited", "set-aside") else ["undo", "repair"]:
        assert "symbolic link" in cli(command, path, status=2).stderr
