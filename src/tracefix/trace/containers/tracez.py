"""`.tracez`, the container of release 2.0. Its reader and writer load zstd, which is slow."""

import os
import struct
from collections.abc import Iterable
from typing import BinaryIO

from tracefix.trace import limits
from tracefix.trace.containers.stream import ByteStream

COUNT = struct.Struct("<I")
PAIR = struct.Struct("<II")
BLOCK_ENTRY = struct.Struct("<11I")
WARP_ENTRY = struct.Struct("<IIQ")
FOOTER = struct.Struct("<Q")


def is_content_of(fd: int, head: bytes, has_suffix: bool) -> bool:
    """Return whether a NUL follows the header, where text has a thread block or a raw line."""
    if not head.startswith(b"-") or (b"\n#BEGIN_TB" in head and b"\0" not in head):
        return False
    if b"\n#" not in head[:-512] and len(head) == 4096:
        head = os.pread(fd, limits.HEADER + 4096, 0)
    format_at = head.find(b"\n#")
    rest = head[format_at + 1 :].partition(b"\n")[2].lstrip(b"\r\n") if format_at >= 0 else b""
    if not rest:
        return has_suffix
    # A crash can leave text that ends in zeros, but a `.tracez` soon has other bytes.
    return rest[0] == 0 and (has_suffix or any(rest[:32]))


def read(file: BinaryIO) -> ByteStream:
    """Return the text that a `.tracez` stands for."""
    from tracefix.trace.containers.tracez_reader import TracezStream

    return TracezStream(file)


def write(file: BinaryIO, chunks: Iterable[bytes], threads: int) -> None:
    """Store grouped text, on one thread."""
    from tracefix.trace.containers.tracez_writer import write_tracez

    write_tracez(file, chunks)
