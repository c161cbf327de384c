"""Reading files safely, when a path may lead to a pipe, a device or a huge file."""

import errno
import os
import stat
from typing import BinaryIO

PathLike = str | os.PathLike[str]
# The UTF-8 byte-order mark, which some editors put at the start of a file.
BOM = b"\xef\xbb\xbf"
# Those of UTF-16, in both byte orders.
UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")


def open_regular(path: PathLike, buffering: int = -1) -> BinaryIO:
    """Open a regular file for reading. Refuse a pipe or device, which could hang."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    return open(path, "rb", buffering=buffering)


def read_small(path: PathLike, limit: int) -> bytes:
    """Return a regular file's content. Raise OSError if it has more than `limit` bytes."""
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise OSError(errno.EFBIG, f"Larger than the limit of {limit >> 20} MiB", str(path))
        return file.read()


def first_bytes(path: str) -> bytes:
    """Return enough of a file to tell its kind, or no bytes if it cannot be read."""
    try:
        with open_regular(path) as file:
            return file.read(4096)
    except OSError:
        return b""


def as_text(data: bytes) -> str:
    """Decode UTF-8, with any invalid bytes written as escapes."""
    return data.decode(errors="backslashreplace")
