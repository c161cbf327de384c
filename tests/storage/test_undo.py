"""`undo` after edits, after several commands, and with missing sources or records."""

import shutil
from pathlib import Path

import pytest

from tests.support import traces
from tests.support.faults import crashed_run, killed_before_the_end, raw_run
from tests.support.traces import FAULTY, snapshot
from tracefix import api
from tracefix.api import TracefixError

KERNEL = "kernel-1.traceg"
JOURNAL = ".tracefix/0001/journal.jsonl"


def test_undo_keeps_what_was_edited_since(tmp_path):
    path = crashed_run(tmp_path)
    before = snapshot(path)
    for turn in (b"first", b"second"):
        api.repair(path)
        for name in (KERNEL, "kernel-3.traceg"):
            (path / name).write_bytes(turn + name.encode())
        (path / "kernel-2.traceg").unlink()
        (undone,) = api.undo(path)
        assert snapshot(path) == before
        assert {name: Path(place).read_bytes() for name, place in undone.set_aside.items()} == {
            name: turn + name.encode() for name in (KERNEL, "kernel-3.traceg")
        }
    assert len(list((path / ".tracefix/edited").iterdir())) == 4


def test_undos_stack(tmp_path):
    path = traces.folder(tmp_path, traces.raw_kernel([[traces.POST_EXIT_WARP]]), suffix=".trace")
    states = []
    for job in (api.process, api.repair):
        states.append((job.__name__, snapshot(path)))
        assert job(path).undoable == [str(path)]
    assert api.repair(path).undoable == []
    for command, state in reversed(states):
        assert [each.command for each in api.undo(path)] == [command]
        assert snapshot(path) == state
    assert api.undo(path) == []
    assert not (path / ".tracefix").exists()


def test_another_command_does_not_join_an_interrupted_one(tmp_path):
    raw = traces.raw_kernel([[traces.POST_EXIT_WARP]])
    path = traces.folder(tmp_path / "traces", raw, suffix=".trace")
    killed_before_the_end(lambda: api.process(path), path)
    api.repair(path)
    assert [api.undo(path)[0].command for _ in range(2)] == ["repair", "process"]


@pytest.mark.parametrize("raw", ["kernel-2.trace", "kernel-3.trace"])
@pytest.mark.parametrize("loss", ["deleted", "changed"])
def test_undo_is_refused_when_the_raw_file_is_gone(raw, loss, tmp_path, cli):
    path = crashed_run(tmp_path)
    api.repair(path)
    (path / raw).unlink()
    if loss == "changed":
        (path / raw).write_bytes(b"traced again")
    before = snapshot(path, backups=True)
    assert f"{raw} has been {loss}" in cli("undo", path, status=2).stderr
    assert snapshot(path, backups=True) == before


def test_undo_of_an_output_is_refused_when_its_source_is_gone(path, tmp_path):
    api.convert(path, tmp_path / "out", to="xz")
    shutil.rmtree(path)
    with pytest.raises(TracefixError, match="only copy"):
        api.undo(tmp_path / "out")
    assert len(snapshot(tmp_path / "out")) == 3


def test_undo_is_not_offered_where_it_would_be_refused(tmp_path, path):
    assert api.process(raw_run(tmp_path / "raw"), delete_raw=True).undoable == []
    assert api.repair(path, backup=False).undoable == []
    assert not (path / ".tracefix").exists()


def test_undo_keeps_a_backup_that_no_record_names(path):
    api.repair(path)
    (path / ".tracefix/0001/files/stray").write_bytes(b"precious")
    with pytest.raises(TracefixError, match="not in the journal"):
        api.undo(path)
    assert (path / ".tracefix/0001/files/stray").read_bytes() == b"precious"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "needs a newer tracefix"),
        ('"file"', "file", "is damaged"),
        (f'"file": "{KERNEL}"', '"file": 7', "is damaged"),
        (f'"file": "{KERNEL}"', '"file": "\\ud800/x"', "is damaged"),
        ('"sources": [', '"sources": [7, ', "is damaged"),
        ('"path": "', '"path": "\\u0000', "is damaged"),
        ('"started": "', '"started": "x', "is damaged"),
        ('"samples": ', '"samples": 7, "more": ', "is damaged"),
        ('"backup": "', '"backup": "../../', "is damaged"),
        ("]}\n", "]", "is truncated"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused(old, new, message, path, cli):
    api.repair(path)
    (path / JOURNAL).write_text((path / JOURNAL).read_text().replace(old, new))
    (path / "kernel-2.traceg").write_bytes(FAULTY)
    before = snapshot(path, backups=True)
    for command in ("undo", "repair"):
        assert message in cli(command, path, status=2).stderr
    assert snapshot(path, backups=True) == before
