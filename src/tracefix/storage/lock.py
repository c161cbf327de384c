"""Keeping other writers out of a folder, and noticing a tracer that is still in it."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tracefix.errors import TracefixError
from tracefix.storage.owner import busy, owning
from tracefix.storage.paths import LOCK, backup_path
from tracefix.storage.staging import make_shared_folder, share_like
from tracefix.trace import names

# POSIX locks work over NFS and die with their process, but do not keep out its other threads.
# So this has a token for each lock file that a thread of this process holds.
_held: dict[str, object] = {}
_HELD_ELSEWHERE = (errno.EAGAIN, errno.EACCES)
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EINVAL)


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Hold a folder's lock and its owner file. Raise TracefixError if another writer has them.

    This creates `.tracefix/`, and removes it afterwards if it holds nothing but the lock.
    """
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
    """Open and lock the lock file, and return its descriptor."""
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
    """Take the POSIX lock. On a file system without locks, only the owner file excludes others."""
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _HELD_ELSEWHERE:
            raise busy(folder) from None
        if error.errno not in _NO_LOCKS:
            raise


def refuse_if_being_written(folder: str) -> None:
    """Raise if a process has one of the folder's kernels open for writing."""
    for path, pid in kernels_being_written(folder):
        raise TracefixError(
            f"{path} is still being written by process {pid}. Wait for it to finish"
        )


def kernels_being_written(folder: str) -> Iterator[tuple[str, str]]:
    """Yield the path of each kernel that is open for writing, with the id of that process.

    Only this user's processes on this machine can be seen. Any other writer is noticed when a file
    changes while it is being read.
    """
    prefix = os.path.join(os.path.realpath(folder), "kernel")
    for pid, link in _open_files():
        with suppress(OSError):
            path = os.readlink(link)
            # The link's own mode tells how the file was opened.
            if (
                path.startswith(prefix)
                and names.has_kernel_suffix(path[len(prefix) :])
                and os.lstat(link).st_mode & stat.S_IWUSR
                and os.path.exists(path)
            ):
                yield path, pid


def _open_files() -> Iterator[tuple[str, str]]:
    """Yield the process id and the /proc link of each open file that this user can see."""
    if not os.path.isdir("/proc"):
        return
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            yield from [(pid, f"/proc/{pid}/fd/{fd}") for fd in os.listdir(f"/proc/{pid}/fd")]
