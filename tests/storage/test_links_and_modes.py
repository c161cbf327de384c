"""Writing keeps modes and owners, and changes no other file through a link."""

import errno
import os
import shutil
import stat

import pytest

from tests.support.faults import (
    NOBODY,
    crashed_run,
    failing,
    killed_before_the_end,
    raw_run,
)
from tests.support.traces import FAULTY, snapshot
from tracefix import api

KERNEL = "kernel-1.traceg"


def linked(store, path, link):
    path.mkdir()
    for file in store.iterdir():
        link(file, path / file.name)
    return path


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("backup", [True, False])
def test_a_store_is_not_changed_through_links(link, backup, tmp_path):
    store = crashed_run(tmp_path / "store")
    path, before = linked(store, tmp_path / "traces", link), snapshot(store)
    assert api.repair(path, backup=backup).ok
    assert api.check(path).ok
    assert snapshot(store, backups=True) == before
    if backup:
        api.undo(path)
        assert snapshot(path, backups=True) == before
        assert all((path / name).samefile(store / name) for name in before)
        assert (path / KERNEL).is_symlink() == (link is os.symlink)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_delete_raw_deletes_only_the_links(link, tmp_path):
    store = raw_run(tmp_path / "store")
    path, before = linked(store, tmp_path / "traces", link), snapshot(store)
    assert api.process(path, delete_raw=True).ok
    assert not list(path.glob("*.trace"))
    assert snapshot(store, backups=True) == before


def test_a_hard_linked_copy_of_an_unfinished_journal_is_not_appended_to(path, tmp_path):
    killed_before_the_end(lambda: api.repair(path), path)
    copy = shutil.copytree(path, tmp_path / "copy", copy_function=os.link)
    before = snapshot(path, backups=True)
    (copy / "kernel-2.traceg").unlink()
    (copy / "kernel-2.traceg").write_bytes(FAULTY)
    assert api.repair(copy).written
    assert snapshot(path, backups=True) == before


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
def test_modes_and_owners_are_kept(mode, tmp_path):
    path = crashed_run(tmp_path)
    owner = (NOBODY, NOBODY) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for file in path.iterdir():
        file.chmod(mode)
        os.chown(file, *owner)
    for job in (api.repair, api.undo):
        job(path)
        found = [file.stat() for file in path.glob("kernel*")]
        assert {(stat.S_IMODE(s.st_mode), s.st_uid, s.st_gid) for s in found} == {(mode, *owner)}


def test_a_file_system_without_modes_owners_or_folder_syncs(path, monkeypatch):
    fsync, refuse = os.fsync, failing(errno.EINVAL)
    monkeypatch.setattr(os, "chmod", failing(errno.ENOTSUP))
    monkeypatch.setattr(os, "chown", refuse)
    monkeypatch.setattr(os, "fsync", lambda fd: refuse() if os.path.isdir(fd) else fsync(fd))
    assert api.repair(path).ok
    assert api.undo(path)[0].restored == [KERNEL]
