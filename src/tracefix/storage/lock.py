"""Keeping other writers out of a folder, and noticing a tracer that is still in it."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tracefix.errors import TracefixError
from tracefix.storage.owner import busy, owning
from tracefix.storage.paths import LOCK, backup_path
from tracefix.storage.staging import make_shared_folder, share_like

# POSIX locks work over NFS and die with their process, but do not keep out its other threads.
_held: dict[str, object] = {}
_HELD_ELSEWHERE = (errno.EAGAIN, errno.EACCES)
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EINVAL)


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Makes `.tracefix/`, and removes it again if nothing was kept there."""
    path, token = backup_path(os.path.realpath(folder), LOCK), object()
    backups = os.path.dirname(path)
    if _held.setdefault(path, token) is not token:
        raise busy(folder)
    try:
        make_shared_folder(backups, folder)
        fd = _acquire(path, folder)
        try:
            with owning(folder):
                yield
        finally:
            with suppress(OSError):
                if os.listdir(backups) == [LOCK]:
                    os.unlink(path)
                    os.rmdir(backups)
            os.close(fd)
    finally:
        del _held[path]


def _acquire(path: str, folder: str) -> int:
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except FileNotFoundError:
        raise busy(folder) from None
    try:
        _lock(fd, folder)
        # Its last holder may have removed the file since we opened it.
        if not (os.path.lexists(path) and os.path.samestat(os.fstat(fd), os.stat(path))):
            raise busy(folder)
        share_like(path, folder)
    except BaseException:
        os.close(fd)
        raise
    return fd


def _lock(fd: int, folder: str) -> None:
    """On a file system without locks, the owner file alone keeps other writers out."""
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _HELD_ELSEWHERE:
            raise busy(folder) from None
        if error.errno not in _NO_LOCKS:
            raise


def refuse_if_being_written(folder: str) -> None:
    """Sees this user's processes on this machine. Other writers show by the file changing."""
    prefix = os.path.join(os.path.realpath(folder), "kernel")
    for pid, link in _open_files():
        with suppress(OSError):
            path = os.readlink(link)
            # The link's own mode tells how the file was opened.
            if (
                path.startswith(prefix)
                and ".trace" in path[len(prefix) :]
                and os.lstat(link).st_mode & 0o200
                and os.path.exists(path)
            ):
                raise TracefixError(
                    f"{path} is still being written, by process {pid}: wait for it to end"
                )


def _open_files() -> Iterator[tuple[str, str]]:
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with suppress(OSError):
            yield from [(pid, f"/proc/{pid}/fd/{fd}") for fd in os.listdir(f"/proc/{pid}/fd")]
