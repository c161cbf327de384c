"""Temporary files, written by any worker and made ready for the transaction to commit."""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import BinaryIO, NamedTuple

from tracefix.trace.digests import digest_of

# A file's size and its modification time in nanoseconds.
Fingerprint = tuple[int, int]
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# The errors of a file system that does not support or permit chown, chmod or syncing a folder.
_UNSUPPORTED = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


class InputFile(NamedTuple):
    """A file that an output is made from, as it was when it was read."""

    path: str
    fingerprint: Fingerprint
    digest: str
    # Its inode change time, which no copy or `touch` can set back.
    ctime_ns: int
    # For a raw kernel, `RawTotals.lines_digest`.
    lines_digest: int | None = None

    @classmethod
    def read(
        cls, path: str, status: os.stat_result | None = None, copy: "Staged | None" = None
    ) -> "InputFile":
        """Describe a file, reading it for its digest.

        `status` is its status from before the caller read it. If the output is an exact `copy` of
        the file, that digest is used, and the file is not read again.
        """
        status = status or os.stat(path)
        digest = copy.digest if copy else digest_of(path)
        return cls(path, (status.st_size, status.st_mtime_ns), digest, status.st_ctime_ns)


class Staged(NamedTuple):
    """A temporary file that has been checked and synced, and is ready to commit."""

    # Relative to the trace folder.
    name: str
    # Where the temporary file is.
    path: str
    digest: str
    # What was changed, in words, for the journal.
    why: list[str]
    # The files from which it can be made again.
    sources: tuple[InputFile, ...] = ()
    is_kernel: bool = False

    def as_kernel_from(self, source: InputFile) -> "Staged":
        """Return this file, marked as a kernel that was made from `source`."""
        return self._replace(sources=(source,), is_kernel=True)


def fingerprint(path: str) -> Fingerprint:
    """Return the size and modification time of a file."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def is_unchanged(path: str, read_as: Fingerprint) -> bool:
    """Return whether a file still exists, with the fingerprint that it had when it was read."""
    return os.path.exists(path) and fingerprint(path) == read_as


@contextmanager
def _ignore_unsupported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def sync(path: str) -> None:
    """Flush a file's content, or a folder's entries, to disk."""
    with _ignore_unsupported() if os.path.isdir(path) else nullcontext():
        _fsync(path)


def _fsync(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(path: str) -> None:
    """Create a folder and any missing parents, durably.

    Each parent is synced, because a synced file is still lost if its folder's name is.
    """
    if not os.path.isdir(path):
        parent = os.path.dirname(path.rstrip(os.sep)) or os.curdir
        make_folder(parent)
        os.makedirs(path, exist_ok=True)
        sync(parent)


def write_temp_file(staging: str, write: Callable[[BinaryIO], object]) -> str:
    """Create a file in `staging`, let `write` fill it, and return its path.

    The name is new each time, so a task that runs twice cannot disturb itself.
    """
    path = _new_temp_path(staging)
    try:
        with open(path, "xb") as file:
            write(file)
    except Exception:
        # The command may go on to other kernels, and need the space.
        with suppress(OSError):
            os.unlink(path)
        raise
    return path


def copy_to_temp_file(staging: str, source: str) -> str:
    """Copy a file into `staging`, and return the copy's path."""
    return shutil.copyfile(source, _new_temp_path(staging))


def _new_temp_path(staging: str) -> str:
    return os.path.join(staging, os.urandom(12).hex())


def stage(name: str, temp_file: str, why: list[str], like: str | None = None) -> Staged:
    """Sync a temporary file, and return it ready to be committed as `name`.

    `why` says what was changed. The file gets the mode and owner of the file `like`, if given.
    """
    digest = digest_of(temp_file)
    if like is not None:
        status = os.stat(like)
        _set_access(temp_file, status, stat.S_IMODE(status.st_mode) & 0o777)
    sync(temp_file)
    return Staged(name, temp_file, digest, why)


def share_like(path: str, folder: str) -> None:
    """Make a path in `.tracefix/` writable for everyone who may write the trace `folder`."""
    status = os.stat(folder)
    mode = stat.S_IMODE(status.st_mode) | stat.S_IRWXU
    _set_access(path, status, mode if os.path.isdir(path) else mode & 0o666)


def make_shared_folder(path: str, folder: str) -> None:
    """Create a folder in `.tracefix/`, and apply `share_like` to it."""
    os.makedirs(path, exist_ok=True)
    share_like(path, folder)


def _set_access(path: str, like: os.stat_result, mode: int) -> None:
    """Set the mode and the group, and as root the owner too, as far as that is allowed."""
    status = os.stat(path)
    owner = like.st_uid if os.geteuid() == 0 else status.st_uid
    if (status.st_uid, status.st_gid) != (owner, like.st_gid):
        with _ignore_unsupported():
            os.chown(path, owner, like.st_gid)
    with _ignore_unsupported():
        os.chmod(path, mode)
