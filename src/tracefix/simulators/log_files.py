"""Reading the bytes of a log, which may be compressed."""

import gzip
import io
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO, cast

from tracefix.errors import TracefixError
from tracefix.trace.containers.stream import CHUNK
from tracefix.trace.files import PathLike

# A path, or a file that is open for reading bytes.
LogSource = PathLike | BinaryIO

_GZIP_MAGIC = b"\x1f\x8b"
_XZ_MAGIC = b"\xfd7zXZ\0"


def log_chunks(source: LogSource) -> Iterator[bytes]:
    """Yield the text of a plain, gzip or xz log. Raise TracefixError if it cannot be read."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the log"
    try:
        with ExitStack() as stack:
            if isinstance(source, str | os.PathLike):
                file = stack.enter_context(open(source, "rb"))
            else:
                file = io.BufferedReader(cast(io.RawIOBase, source))
                stack.callback(file.detach)  # The caller's file stays open.
            start, text = file.peek(len(_XZ_MAGIC)), cast(io.BufferedIOBase, file)
            if start.startswith(_GZIP_MAGIC):
                text = stack.enter_context(gzip.open(file))
            elif start.startswith(_XZ_MAGIC):
                text = stack.enter_context(lzma.open(file))
            yield from iter(partial(text.read, CHUNK), b"")
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise TracefixError(
            f"{name}: the compressed log is truncated or corrupt ({error}). "
            "Decompress what is left of it, and give that."
        ) from error
    except OSError as error:
        raise TracefixError(f"{name}: {error.strerror or error}") from error
