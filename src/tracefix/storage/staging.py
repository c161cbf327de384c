"""Temporary files, written by any worker and made ready for the transaction to commit."""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import BinaryIO, NamedTuple, Self

from tracefix.storage import syncfs
from tracefix.trace.digests import digest_of, digest_of_chunks

# A file's size and its modification time in nanoseconds.
Fingerprint = tuple[int, int]
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# The errors of a file system that does not support or permit chown, chmod or syncing a folder.
_UNSUPPORTED = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)
# `syncfs` also waits for other programs' writes, which is not worth it for fewer files.
MIN_FILES_FOR_SYNCFS = 64
_BUFFER_BYTES = 8192
_MIN_BYTES_FOR_THREAD = 16 << 20
# Small copies are held back up to this size in all. Creating files and running Python evict each
# other from the processor's caches, so each is faster if it is done many times in a row.
_MAX_HELD_BYTES = 1 << 20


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
        cls, path: str, status: os.stat_result | None = None, digest: str | None = None
    ) -> "InputFile":
        """Describe a file, reading it for its digest unless that is given.

        `status` is its status from before the caller read it.
        """
        status = status or os.stat(path)
        fingerprint = status.st_size, status.st_mtime_ns
        return cls(path, fingerprint, digest or digest_of(path), status.st_ctime_ns)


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
        return Staged(self.name, self.path, self.digest, self.why, (source,), is_kernel=True)


def fingerprint(path: str) -> Fingerprint:
    """Return the size and modification time of a file."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def is_unchanged(path: str, read_as: Fingerprint) -> bool:
    """Return whether a file still exists, with the fingerprint that it had when it was read."""
    try:
        return fingerprint(path) == read_as
    except OSError:
        return False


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


@contextmanager
def syncing_meanwhile(path: str, threads: int) -> Iterator[None]:
    """Flush a large file during the `with` block, if there is a thread to spare for that."""
    if threads == 1 or os.path.getsize(path) < _MIN_BYTES_FOR_THREAD:
        yield
        return
    from concurrent.futures import ThreadPoolExecutor  # This is slow to load.

    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(_fsync, path)
        yield
        syncing.result()  # A failed write is reported only once, so a later sync would pass.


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
        with open(path, "xb", _BUFFER_BYTES) as file:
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
    return f"{staging}/{os.urandom(12).hex()}"


class Stager:
    """Makes temporary files ready to commit, which they are once the `with` block has ended.

    The files are synced together at that point. It must happen on the machine that wrote them.
    """

    def __init__(self, staging: str | None, max_files: int = 1) -> None:
        self._staging, self._max_files = staging, max_files
        self._unsynced: list[str] = []
        self._syncfs_fd: int | None = None
        # The copies that are not written yet, each as its path, its content and its `like`.
        self._held: list[tuple[str, bytes, os.stat_result]] = []
        self._held_bytes = 0

    def __enter__(self) -> Self:
        staging, has_many = self._staging, self._max_files >= MIN_FILES_FOR_SYNCFS
        if staging and has_many and syncfs.is_reliable(os.stat(staging).st_dev):
            # It is opened before any write, because it reports only later errors.
            self._syncfs_fd = os.open(staging, os.O_RDONLY)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._write_held()
                self._sync()
        finally:
            if self._syncfs_fd is not None:
                os.close(self._syncfs_fd)

    def _sync(self) -> None:
        fd, has_many = self._syncfs_fd, len(self._unsynced) >= MIN_FILES_FOR_SYNCFS
        # A failure may be another program's, so each file is then asked for its own.
        if not (fd is not None and has_many and syncfs.sync_file_system(fd)):
            for path in self._unsynced:
                _fsync(path)

    def stage(
        self,
        name: str,
        temp_file: str,
        why: list[str],
        like: os.stat_result | None = None,
        digest: str | None = None,
    ) -> Staged:
        """Return a temporary file as one that is to be committed as `name`.

        `why` says what was changed. The file gets the mode and owner in `like`, if that is given.
        It is read for its `digest`, unless that is given.
        """
        digest = digest or digest_of(temp_file)
        if like is not None:
            _set_access(temp_file, like, like.st_mode & 0o777)
        self._unsynced.append(temp_file)
        return Staged(name, temp_file, digest, why)

    def stage_copy(
        self, name: str, chunks: Iterable[bytes], why: list[str], like: os.stat_result
    ) -> Staged:
        """Write a file's bytes to a temporary file, and `stage` that without reading it again."""
        assert self._staging is not None
        if like.st_size <= _MAX_HELD_BYTES:
            return self._hold(name, b"".join(chunks), why, like)
        digest = None

        def write(file: BinaryIO) -> None:
            nonlocal digest
            digest = digest_of_chunks(chunks, also_to=file.write)

        path = write_temp_file(self._staging, write)
        return self.stage(name, path, why, like, digest)

    def _hold(self, name: str, data: bytes, why: list[str], like: os.stat_result) -> Staged:
        assert self._staging is not None
        path = _new_temp_path(self._staging)
        self._held.append((path, data, like))
        self._held_bytes += len(data)
        if self._held_bytes >= _MAX_HELD_BYTES:
            self._write_held()
        return Staged(name, path, digest_of_chunks([data]), why)

    def _write_held(self) -> None:
        # All new files in a folder start with the same access, which is usually the one wanted.
        access_when_new = None
        for path, data, like in self._held:
            with open(path, "xb", buffering=0) as file:
                while data:
                    data = data[file.write(data) :]
                access_when_new = access_when_new or _access_of(os.stat(path))
                if _access_of(like) != access_when_new:
                    _set_access(path, like, like.st_mode & 0o777)
            self._unsynced.append(path)
        self._held, self._held_bytes = [], 0


def stage(name: str, temp_file: str, why: list[str], like: str | None = None) -> Staged:
    """Stage and sync one file, with the mode and owner of the file `like`, if that is given."""
    with Stager(None) as stager:
        return stager.stage(name, temp_file, why, None if like is None else os.stat(like))


def share_like(path: str, folder: str) -> None:
    """Make a path in `.tracefix/` writable for everyone who may write the trace `folder`."""
    status = os.stat(folder)
    mode = stat.S_IMODE(status.st_mode) | stat.S_IRWXU
    _set_access(path, status, mode if os.path.isdir(path) else mode & 0o666)


def make_shared_folder(path: str, folder: str) -> None:
    """Create a folder in `.tracefix/`, and apply `share_like` to it."""
    os.makedirs(path, exist_ok=True)
    share_like(path, folder)


def _access_of(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mode, status.st_uid, status.st_gid


def _set_access(path: str, like: os.stat_result, mode: int) -> None:
    """Set the mode and the group, and as root the owner too, as far as that is allowed."""
    status = os.stat(path)
    owner = like.st_uid if os.geteuid() == 0 else status.st_uid
    if (status.st_uid, status.st_gid) != (owner, like.st_gid):
        with _ignore_unsupported():
            os.chown(path, owner, like.st_gid)
    if stat.S_IMODE(status.st_mode) != mode:
        with _ignore_unsupported():
            os.chmod(path, mode)
