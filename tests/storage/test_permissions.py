"""Read-only folders, unreadable files and folders that several users share."""

import os

import pytest

from tests.support import traces
from tests.support.faults import NOBODY, raw_run
from tests.support.traces import FAULTY, VALID, snapshot
from tracefix import api

KERNEL = "kernel-1.traceg"
needs_two_users = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")


@pytest.mark.parametrize("was_written_before", [False, True])
def test_a_read_only_folder(was_written_before, as_user):
    faulty = traces.folder(as_user.top / "faulty", FAULTY)
    valid, raw = traces.folder(as_user.top / "valid", VALID), raw_run(as_user.top / "raw")
    for path in (faulty, valid, raw):
        if was_written_before:
            (path / ".tracefix").mkdir()
            (path / ".tracefix").chmod(0o777)
        path.chmod(0o555)
    before = snapshot(as_user.top, backups=True)
    assert as_user("repair", "valid")[0] == 0
    assert as_user("repair", "faulty", "--dry-run")[0] == 0
    for arguments in (
        ["repair", "faulty"],
        ["process", "raw"],
        ["process", "raw", "--delete-raw"],
        ["process", "raw", "--delete-raw", "-o", "out"],
        ["repair", "faulty", "-o", "valid/out"],
    ):
        status, output = as_user(*arguments)
        assert status == 2
        assert "read-only" in output or "valid/out: Permission denied" in output
    assert snapshot(as_user.top, backups=True) == before
    assert as_user("repair", "faulty", "-o", "out")[0] == 0
    assert api.check(as_user.top / "out").ok


@needs_two_users
@pytest.mark.parametrize("mode", [0o775, 0o2770])
def test_two_users_share_a_folder(mode, as_user):
    path = traces.folder(as_user.top / "traces", FAULTY, FAULTY)
    before = snapshot(path)
    os.chown(path, 0, NOBODY)
    path.chmod(mode)
    for user, name in ((60001, KERNEL), (60002, "kernel-2.traceg")):
        assert as_user("repair", f"traces/{name}", user=user)[0] == 0
    for user in (60001, 60002):
        assert as_user("undo", "traces", user=user)[0] == 0
    assert snapshot(path, backups=True) == before


@needs_two_users
@pytest.mark.parametrize("command", ["repair", "undo", "clean"])
def test_backups_that_another_user_did_not_share(command, as_user):
    path = traces.folder(as_user.top / "traces", FAULTY)
    path.chmod(0o777)
    (path / ".tracefix").mkdir(0o555)
    status, output = as_user(command, "traces")
    assert (status, "read-only" in output, "chmod -R g+rwX" in output) == (2, False, True), output


@pytest.mark.parametrize("name", ["kernel-2.traceg", "kernelslist.g"])
def test_an_unreadable_file_is_an_error_and_stays(name, as_user):
    path = traces.folder(as_user.top / "traces", FAULTY, FAULTY)
    listing = (path / "kernelslist.g").read_bytes()
    path.chmod(0o777)
    (path / name).chmod(0)
    status, output = as_user("repair", "traces")
    assert (status, "Permission denied" in output) == (1, True), output
    (path / name).chmod(0o644)
    assert (path / "kernelslist.g").read_bytes() == listing
    assert (path / "kernel-2.traceg").read_bytes() == FAULTY


def test_an_unreadable_raw_file_is_neither_listed_nor_deleted(as_user):
    path = raw_run(as_user.top / "traces")
    path.chmod(0o777)
    (path / "kernel-2.trace").chmod(0)
    status, output = as_user("process", "traces", "--delete-raw")
    assert (status, "Permission denied" in output) == (1, True), output
    assert (path / "kernelslist.g").read_text() == f"{KERNEL}\n"
    assert [file.name for file in path.glob("*.trace")] == ["kernel-2.trace"]
