"""Keeping other writers out of a folder, and noticing a tracer that is still in it."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tracefix.errors import TracefixError
from tracefix.repair.places import own

# POSIX locks work over NFS and die with their process, but do not keep out its other threads.
_held: dict[str, object] = {}


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Makes `.tracefix/`, and removes it again if nothing was kept there."""
    path, token = own(os.path.realpath(folder), "lock"), object()
    backups = os.path.dirname(path)
    if _held.setdefault(path, token) is not token:
        raise _busy(folder)
    try:
        os.makedirs(backups, exist_ok=True)
        fd = _acquire(path, folder)
        try:
            yield
        finally:
            with suppress(OSError):
                if os.listdir(backups) == ["lock"]:
                    os.unlink(path)
                    os.rmdir(backups)
            os.close(fd)
    finally:
        del _held[path]


def _acquire(path: str, folder: str) -> int:
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except FileNotFoundError:
        raise _busy(folder) from None
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Its last holder may have removed the file since we opened it.
        if os.path.samestat(os.fstat(fd), os.stat(path)):
            return fd
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES, errno.ENOENT):
            os.close(fd)
            raise TracefixError(
                f"cannot lock {folder}: {error.strerror}. If its file system has no locks, write "
                "to another one, with -o DIR"
            ) from error
    os.close(fd)
    raise _busy(folder)


def _busy(folder: str) -> TracefixError:
    return TracefixError(f"another tracefix is writing in {folder}: wait for it to end")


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
