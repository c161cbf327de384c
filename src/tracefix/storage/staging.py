"""Temporary files, written by any worker and made ready for the transaction to commit."""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO, NamedTuple

from tracefix.trace.digests import digest_of

# Size and modification time.
Fingerprint = tuple[int, int]
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# How a file system says that it has no owners, modes or syncing of folders, or none for us.
_NOT_OFFERED = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


class InputFile(NamedTuple):
    """A file that an output is made from, as it was when it was read."""

    path: str
    fingerprint: Fingerprint
    digest: str
    # The time of its last change, which no copy or `touch` can set back.
    ctime_ns: int
    # For a raw kernel, `RawTotals.lines_digest`.
    lines_digest: int | None = None

    @classmethod
    def read(
        cls, path: str, status: os.stat_result | None = None, copy: "Staged | None" = None
    ) -> "InputFile":
        """Take the file's digest. `status` is from before the caller read the file.

        If the output is a plain `copy`, its digest is the file's, which is not read again.
        """
        status = status or os.stat(path)
        digest = copy.digest if copy else digest_of(path)
        return cls(path, (status.st_size, status.st_mtime_ns), digest, status.st_ctime_ns)


class Staged(NamedTuple):
    """A checked and synced file that is to get `name` in the folder."""

    name: str
    path: str
    digest: str
    why: list[str]
    # The files from which it can be made again.
    sources: tuple[InputFile, ...] = ()
    is_kernel: bool = False

    def kernel_from(self, source: InputFile) -> "Staged":
        return self._replace(sources=(source,), is_kernel=True)


def fingerprint(path: str) -> Fingerprint:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def is_unchanged(path: str, read_as: Fingerprint) -> bool:
    return os.path.exists(path) and fingerprint(path) == read_as


@contextmanager
def _ignore_unsupported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_OFFERED:
            raise


def sync(path: str) -> None:
    """A file's bytes, or a folder's names."""
    with _ignore_unsupported() if os.path.isdir(path) else nullcontext():
        _sync(path)


def _sync(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(path: str) -> None:
    """With its parents, durably: what is synced in it is no safer than its own name."""
    if not os.path.isdir(path):
        parent = os.path.dirname(path.rstrip(os.sep)) or os.curdir
        make_folder(parent)
        os.makedirs(path, exist_ok=True)
        sync(parent)


def write_temp_file(staging: str, write: Callable[[BinaryIO], object]) -> str:
    """The name is new each time, so a task that runs twice cannot disturb itself."""
    path = _new_name(staging)
    with open(path, "xb") as file:
        write(file)
    return path


def copy_to_temp_file(staging: str, source: str) -> str:
    return shutil.copyfile(source, _new_name(staging))


def _new_name(staging: str) -> str:
    return os.path.join(staging, os.urandom(12).hex())


def stage(name: str, temp_file: str, why: list[str], like: str | None = None) -> Staged:
    """Sync a draft, with the mode and owner of the file that it stands for."""
    digest = digest_of(temp_file)
    if like is not None:
        status = os.stat(like)
        _set_access(temp_file, status, stat.S_IMODE(status.st_mode) & 0o777)
    sync(temp_file)
    return Staged(name, temp_file, digest, why)


def share_like(path: str, folder: str) -> None:
    """Give a file or folder in `.tracefix/` to all who may write the trace folder itself."""
    status = os.stat(folder)
    mode = stat.S_IMODE(status.st_mode) | stat.S_IRWXU
    _set_access(path, status, mode if os.path.isdir(path) else mode & 0o666)


def make_shared_folder(path: str, folder: str) -> None:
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
