"""Opening a kernel by what it holds, whatever its name says, and writing each container."""

import os
from collections.abc import Iterable
from typing import BinaryIO

from tracefix.trace import limits
from tracefix.trace.containers import xz
from tracefix.trace.containers.stream import ByteStream, PlainStream
from tracefix.trace.files import open_regular
from tracefix.trace.names import Container, container_of

_OTHER_COMPRESSORS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
    b"PK\3\4": "zip",
}


def open_stream(path: str | os.PathLike[str], promised: Container | None = None) -> ByteStream:
    file = open_regular(path, buffering=0)
    try:
        container = _sniff(file.fileno(), promised or container_of(os.fspath(path)))
        if container == "tracez":
            from tracefix.trace.containers.tracez import TracezStream  # zstd takes a while to load

            return TracezStream(file)
        return xz.XzStream(file) if container == "xz" else PlainStream(file)
    except BaseException:
        file.close()
        raise


def _sniff(fd: int, promised: Container) -> Container:
    head = os.pread(fd, 4096, 0)
    if xz.MAGIC.startswith(head[:6]):
        return "xz" if head else promised
    if not head.startswith(b"-") or (b"\n#BEGIN_TB" in head and b"\0" not in head):
        return "text"
    if b"\n#" not in head[:-512] and len(head) == 4096:
        head = os.pread(fd, limits.HEADER + 4096, 0)
    # A `.tracez` has a NUL after its header, where text has a block or a raw line.
    format_at = head.find(b"\n#")
    rest = head[format_at + 1 :].partition(b"\n")[2].lstrip(b"\r\n") if format_at >= 0 else b""
    if not rest:
        return "tracez" if promised == "tracez" else "text"
    # A crash can leave text that ends in zeros, but a `.tracez` soon has other bytes.
    return "tracez" if rest[0] == 0 and (promised == "tracez" or any(rest[:32])) else "text"


def other_compressor(head: bytes) -> str | None:
    """The name of a compressor that no simulator reads, if the file starts with its mark."""
    return next(
        (name for magic, name in _OTHER_COMPRESSORS.items() if head.startswith(magic)), None
    )


def write_container(
    file: BinaryIO, container: Container, chunks: Iterable[bytes], threads: int = 1
) -> None:
    if container == "tracez":
        from tracefix.trace.containers.tracez_writer import write_tracez

        write_tracez(file, chunks)
    elif container == "xz":
        xz.write_xz(file, chunks, threads)
    else:
        file.writelines(chunks)
