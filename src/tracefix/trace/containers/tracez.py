"""`.tracez`, the container of Accel-Sim 2.0. `tracez_format` describes its layout.

The reader and the writer are imported only when they are needed, because zstd is slow to load.
"""

import os
from collections.abc import Iterable
from typing import BinaryIO

from tracefix.trace import limits
from tracefix.trace.containers.stream import ByteStream


def is_content_of(fd: int, head: bytes, has_suffix: bool) -> bool:
    """Return whether a NUL follows the header, where text has a thread block or a raw line.

    The format has no magic number, and starts with the same header as a text file.
    """
    if not head.startswith(b"-"):
        return False
    # Finding one byte is much faster than finding several, so the search starts at the first #.
    if b"\0" not in head and head.find(b"\n#BEGIN_TB", max(head.find(b"#") - 1, 0)) >= 0:
        return False
    # The header ends with the format line. Read more if `head` may not reach past that.
    if b"\n#" not in head[:-512] and len(head) == 4096:
        head = os.pread(fd, limits.HEADER + 4096, 0)
    from_format_line = head.partition(b"\n#")[2]
    after_header = from_format_line.partition(b"\n")[2].lstrip(b"\r\n")
    if not after_header:
        return has_suffix
    # A crash can leave text that ends in zeros, but a `.tracez` soon has other bytes.
    return after_header[0] == 0 and (has_suffix or any(after_header[:32]))


def read(file: BinaryIO) -> ByteStream:
    """Return the grouped text that a `.tracez` encodes."""
    from tracefix.trace.containers.tracez_reader import TracezStream

    return TracezStream(file)


def write(file: BinaryIO, chunks: Iterable[bytes], threads: int) -> None:
    """Encode grouped text as a `.tracez`."""
    from tracefix.trace.containers.tracez_writer import write_tracez

    write_tracez(file, chunks, threads)
