"""One `syncfs` for a batch of small files, in place of an `fsync` of each."""

import errno
import io
import os
import stat

import pytest

from tests.support import traces
from tests.support.faults import failing
from tests.support.traces import FAULTY, VALID
from tracefix import api
from tracefix.errors import TracefixError
from tracefix.storage import staging, syncfs

KERNELS = 16
COMMANDS = {
    "repair": lambda path, output: api.repair(path, output=output, jobs=1),
    "convert": lambda path, output: api.convert(path, output, to="xz", jobs=1),
    "convert-in-place": lambda path, _: api.convert(path, to="xz", jobs=1),
}


@pytest.fixture
def path(tmp_path, monkeypatch, quick_writes):
    monkeypatch.setattr(staging, "MIN_FILES_FOR_SYNCFS", 2)
    monkeypatch.setattr(syncfs, "is_reliable", lambda _: True)
    return traces.folder(tmp_path / "traces", *[VALID, VALID, VALID, FAULTY] * (KERNELS // 4))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("outcome", ["works", "fails", "unreliable"])
def test_each_file_is_synced_in_full_before_it_is_renamed(path, monkeypatch, command, outcome):
    synced, by_fsync, renamed, rename = set(), set(), [], os.rename

    def version(file):
        status = os.stat(file)
        return status.st_ino, status.st_size, status.st_mode

    def sync_file_system(fd):
        if outcome == "works":
            synced.update(map(version, os.scandir(os.readlink(f"/proc/self/fd/{fd}"))))
        assert outcome != "unreliable"
        return outcome == "works"

    def checked_rename(source, target):
        if os.path.basename(target).startswith("kernel-"):
            renamed.append((version(source) in synced, version(source) in by_fsync))
        rename(source, target)

    monkeypatch.setattr(syncfs, "is_reliable", lambda _: outcome != "unreliable")
    monkeypatch.setattr(syncfs, "sync_file_system", sync_file_system)
    monkeypatch.setattr(os, "fsync", lambda fd: by_fsync.add(version(fd)))
    monkeypatch.setattr(os, "rename", checked_rename)
    COMMANDS[command](path, path.with_name("out"))
    assert len(renamed) == KERNELS
    assert all(any(ways) for ways in renamed)
    assert sum(by_syncfs for by_syncfs, _ in renamed) >= (outcome == "works") * (KERNELS - 1)


def test_a_failed_write_commits_nothing(path, monkeypatch):
    fail = failing(errno.EIO)
    monkeypatch.setattr(syncfs, "sync_file_system", lambda _: False)
    monkeypatch.setattr(os, "fsync", lambda fd: os.path.isfile(fd) and fail())
    with pytest.raises(TracefixError, match="Input/output error"):
        api.repair(path, output=path.with_name("out"), jobs=1)
    assert not list(path.with_name("out").glob("kernel*"))


@pytest.mark.parametrize("held_bytes", [0, 2 * len(VALID), 1 << 20])
def test_copies_have_the_bytes_and_mode_of_their_sources(path, monkeypatch, held_bytes):
    monkeypatch.setattr(staging, "_MAX_HELD_BYTES", held_bytes)
    api.convert(path / "kernel-2.traceg", to="xz")
    (path / "kernel-1.traceg").chmod(0o600)
    api.repair(path, output=(output := path.with_name("out")), jobs=1)
    for name in ("kernel-1.traceg", "kernel-2.traceg.xz", "kernel-3.traceg"):
        assert (output / name).read_bytes() == (path / name).read_bytes()
        assert (output / name).stat().st_mode == (path / name).stat().st_mode
    assert stat.S_IMODE((output / "kernel-1.traceg").stat().st_mode) == 0o600
    # Only a file whose digest and source's digest are right is deleted, and not set aside.
    api.undo(output)
    assert not list(output.rglob("*kernel*"))


def test_only_a_known_file_system_and_release_are_reliable(monkeypatch):
    is_reliable, device = syncfs.is_reliable.__wrapped__, os.stat("/proc").st_dev
    assert not is_reliable(device)
    monkeypatch.setattr(syncfs, "_LOCAL_FILE_SYSTEMS", {b"proc"})
    for release, expected in [("4.18.0-553.el8", False), ("5.4.0", False), ("5.14.0-el9", True)]:
        system = os.uname_result(("Linux", "host", release, "", "x86_64"))
        monkeypatch.setattr(os, "uname", lambda system=system: system)
        assert is_reliable(device) == expected


def test_a_failure_of_the_call_is_reported():
    assert not syncfs.sync_file_system(-1)


def test_a_copy_is_complete_after_short_writes(path, monkeypatch):
    class Short(io.FileIO):
        def write(self, data):
            return super().write(data[:100])

    def opener(path, mode, buffering):
        return io.BufferedWriter(Short(path, mode)) if buffering else Short(path, mode)

    monkeypatch.setattr(staging, "open", opener, raising=False)
    api.repair(path, output=(output := path.with_name("out")), jobs=1)
    assert (output / "kernel-1.traceg").read_bytes() == VALID
