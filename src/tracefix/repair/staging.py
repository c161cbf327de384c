"""Temporary files, written by any worker and made ready for the transaction to commit."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import xxhash

from tracefix.trace.files import open_regular
from tracefix.trace.text import PlainText

# Size and modification time.
Fingerprint = tuple[int, int]


class Staged(NamedTuple):
    """A checked and synced file that is to get `name` in the folder."""

    name: str
    path: str
    digest: str
    why: list[str]
    # The file that it was made from, as that was when it was read.
    source: tuple[str, Fingerprint] | None = None
    # The raw file without which undoing this would delete the only copy.
    needs: str | None = None


def fingerprint(path: str) -> Fingerprint:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def digest_of_chunks(chunks: Iterable[bytes]) -> str:
    digest = xxhash.xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def digest_of(path: str) -> str:
    with PlainText(open_regular(path, buffering=0)) as text:
        return digest_of_chunks(text.chunks())


def sync(path: str) -> None:
    """A file's bytes, or a folder's names."""
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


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
        with suppress(PermissionError):
            os.chown(draft, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        os.chmod(draft, stat.S_IMODE(status.st_mode) & 0o777)
    sync(draft)
    return Staged(name, draft, digest, why)
