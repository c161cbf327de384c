"""Opening files that may be anything."""

import errno
import os
import stat
from typing import BinaryIO


def open_regular(path: str | os.PathLike[str], buffering: int = -1) -> BinaryIO:
    """Open for reading. A pipe or device would hang or never end, so it is refused."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    return open(path, "rb", buffering=buffering)


def read_small(path: str | os.PathLike[str], limit: int) -> bytes:
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise OSError(errno.EFBIG, f"Larger than the limit of {limit >> 20} MiB", str(path))
        return file.read()


def first_bytes(path: str) -> bytes:
    """Enough to tell what a file is; nothing if it cannot be read."""
    try:
        with open_regular(path) as file:
            return file.read(4096)
    except OSError:
        return b""


def as_text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


PathLike = str | os.PathLike[str]
