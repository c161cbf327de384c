"""Repairing and undoing a tree of trace folders."""

import os

import pytest

from tests.support import traces
from tests.support.faults import crashed_run, raw_run
from tests.support.traces import VALID, snapshot
from tracefix import api
from tracefix.api import TracefixError


@pytest.fixture
def tree(tmp_path):
    crashed_run(tmp_path / "tree/a/traces")
    traces.folder(tmp_path / "tree/b/traces", VALID)
    raw_run(tmp_path / "tree/c/deep/traces")
    return tmp_path / "tree"


def test_a_tree_in_place(tree):
    before = snapshot(tree)
    assert api.repair(tree).undoable == [str(tree / "a/traces"), str(tree / "c/deep/traces")]
    assert api.check(tree).ok
    assert len(api.undo(tree)) == 2
    assert snapshot(tree, backups=True) == before


@pytest.mark.parametrize("where", ["out", "tree/out"])
def test_a_tree_into_an_output(where, tree, tmp_path):
    before, out = snapshot(tree), tmp_path / where
    assert api.repair(tree, output=out).ok
    assert len(api.check(out).folders) == 3
    api.undo(out)
    assert os.listdir(out) == []
    assert snapshot(tree, backups=True) == before


def test_undo_of_a_tree_is_refused_for_all_folders(tree):
    api.repair(tree)
    (tree / "c/deep/traces/kernel-1.trace").unlink()
    before = snapshot(tree, backups=True)
    with pytest.raises(TracefixError, match="only copy"):
        api.undo(tree)
    assert snapshot(tree, backups=True) == before


def test_a_folder_linked_into_a_tree_is_written_only_when_named(tree, path, cli):
    (tree / "0-link").symlink_to(path)
    assert "is a link out of" in cli("repair", tree, status=2).stderr
    assert api.check(tree / "c").ok
    assert not api.check(path).ok
    assert api.repair(tree / "0-link").ok
    api.undo(tree)
    assert api.check(path).ok
