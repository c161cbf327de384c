"""Reading the bytes of a log, which may be compressed."""

import io
import lzma
import os
import zlib
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from tracefix.errors import TracefixError
from tracefix.trace.files import PathLike

# A path, or a file that is open for reading bytes or text.
LogSource = PathLike | IO[Any]

# Larger than a kernel's chunks, because each costs more Python and less scanning.
CHUNK = 2 << 20

_GZIP_MAGIC = b"\x1f\x8b"
_XZ_MAGIC = b"\xfd7zXZ\0"


def log_chunks(source: LogSource, size: int = CHUNK) -> Generator[bytes, None, None]:
    """Yield the text of a plain, gzip or xz log. Raise TracefixError if it cannot be read."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the log"
    try:
        if isinstance(source, str | os.PathLike):
            with open(source, "rb") as file:
                yield from _decompressed(file, size)
        else:
            yield from _decompressed(source, size)
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise TracefixError(
            f"{name}: the compressed log is truncated or corrupt ({error}). "
            "Decompress what is left of it, and give that"
        ) from error
    except UnicodeDecodeError as error:
        raise TracefixError(
            f"{name} is not {error.encoding} text. Open it in binary mode, or give its path"
        ) from error
    except OSError as error:
        raise TracefixError(f"{name}: {error.strerror or error}") from error


def _decompressed(file: IO[Any], size: int) -> Iterator[bytes]:
    start = file.read(size)
    if isinstance(start, str):
        texts = chain([start], iter(partial(file.read, size), ""))
        return (text.encode(errors="replace") for text in texts)
    if start.startswith(_GZIP_MAGIC):
        import gzip

        return _chunks(gzip.open(_Rewound(start, file)), size)
    if start.startswith(_XZ_MAGIC):
        return _chunks(lzma.open(_Rewound(start, file)), size)
    return chain([start], _chunks(file, size))


def _chunks(file: IO[bytes] | io.BufferedIOBase, size: int) -> Iterator[bytes]:
    return iter(partial(file.read, size), b"")


class _Rewound(io.BytesIO):
    """A file with its start put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        super().__init__(start)
        self._rest = rest

    def read(self, size: Any = -1, /) -> bytes:
        return super().read(size) or self._rest.read(size)
