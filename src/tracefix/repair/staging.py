"""Temporary files, written by any worker and made ready for the transaction to commit."""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO, NamedTuple

import xxhash

from tracefix.trace.files import open_regular
from tracefix.trace.text import PlainText

# Size and modification time.
Fingerprint = tuple[int, int]
# How a file system says that it has no owners, modes or syncing of folders, or none for us.
_NOT_OFFERED = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


class Staged(NamedTuple):
    """A checked and synced file that is to get `name` in the folder."""

    name: str
    path: str
    digest: str
    why: list[str]
    # The file that it was made from, as that was when it was read.
    source: tuple[str, Fingerprint] | None = None


def fingerprint(path: str) -> Fingerprint:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def is_unchanged(path: str, read_as: Fingerprint) -> bool:
    return os.path.exists(path) and fingerprint(path) == read_as


def digest_of_chunks(chunks: Iterable[bytes]) -> str:
    digest = xxhash.xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def digest_of(path: str) -> str:
    with PlainText(open_regular(path, buffering=0)) as text:
        return digest_of_chunks(text.chunks())


@contextmanager
def _where_offered() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_OFFERED:
            raise


def sync(path: str) -> None:
    """A file's bytes, or a folder's names."""
    with _where_offered() if os.path.isdir(path) else nullcontext():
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


def write_draft(staging: str, write: Callable[[BinaryIO], object]) -> str:
    """The name is new each time, so a task that runs twice cannot disturb itself."""
    path = _new_name(staging)
    with open(path, "xb") as file:
        write(file)
    return path


def copy_draft(staging: str, source: str) -> str:
    return shutil.copyfile(source, _new_name(staging))


def _new_name(staging: str) -> str:
    return os.path.join(staging, os.urandom(12).hex())


def seal(name: str, draft: str, why: list[str], like: str | None = None) -> Staged:
    """Sync a draft, with the mode and owner of the file that it stands for."""
    digest = digest_of(draft)
    if like is not None:
        status = os.stat(like)
        with _where_offered():
            os.chown(draft, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        with _where_offered():
            os.chmod(draft, stat.S_IMODE(status.st_mode) & 0o777)
    sync(draft)
    return Staged(name, draft, digest, why)
