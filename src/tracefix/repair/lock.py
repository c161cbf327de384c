"""Keeping other writers out of a folder, and noticing a tracer that is still in it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tracefix.errors import TracefixError
from tracefix.repair.journal import real_folder
from tracefix.trace.folder import BACKUPS

# POSIX locks work over NFS and die with their process, but do not keep out its other threads.
_held: dict[str, object] = {}


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Makes `.tracefix/`, and removes it again if nothing was kept there."""
    backups = real_folder(os.path.join(os.path.realpath(folder), BACKUPS))
    path, token = os.path.join(backups, "lock"), object()
    busy = TracefixError(f"another tracefix is writing in {folder}: wait for it to end")
    if _held.setdefault(path, token) is not token:
        raise busy
    try:
        os.makedirs(backups, exist_ok=True)
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            try:
                fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Its last holder may have removed the file since we opened it.
                if not os.path.samestat(os.fstat(fd), os.stat(path)):
                    raise busy
            except (BlockingIOError, PermissionError, FileNotFoundError):
                raise busy from None
            try:
                yield
            finally:
                with suppress(OSError):
                    if os.listdir(backups) == ["lock"]:
                        os.unlink(path)
                        os.rmdir(backups)
        finally:
            os.close(fd)
    finally:
        del _held[path]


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
