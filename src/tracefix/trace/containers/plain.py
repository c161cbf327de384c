"""Reading and writing a kernel as plain text."""

import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from tracefix.trace.containers import stream
from tracefix.trace.containers.stream import ByteStream
from tracefix.trace.containers.threads import CHUNKS_PER_TURN, write_behind


class PlainStream(ByteStream):
    """The text of an uncompressed file."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the text from offset `start` to its end."""
        return self.read(start)

    def read(self, start: int, end: int | None = None) -> Iterator[bytes]:
        """Yield the text from `start` to `end`, straight from the file."""
        while end is None or start < end:
            wanted = stream.CHUNK if end is None else min(stream.CHUNK, end - start)
            chunk = os.pread(self._fd, wanted, start)
            if not chunk:
                return
            start += len(chunk)
            yield chunk

    def size(self) -> int:
        """Return the size of the file."""
        return os.fstat(self._fd).st_size

    def split_points(self, part_size: int) -> list[int]:
        """Return evenly spaced offsets. The last part has at least half of `part_size`."""
        return list(range(part_size, self.size() - part_size // 2, part_size))


def write_plain(file: BinaryIO, chunks: Iterable[bytes], threads: int) -> None:
    """Write the text as it is. Aligned writes cost the file system a third less than others."""
    if threads > 1:
        write_behind(file.write, even_pieces(chunks, CHUNKS_PER_TURN * stream.CHUNK))
    else:
        file.writelines(even_pieces(chunks, stream.CHUNK))


def even_pieces(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Yield the same text in pieces of exactly that size, but for the last."""
    held: list[bytes | memoryview] = []
    room = size
    for chunk in chunks:
        rest: bytes | memoryview = chunk
        while len(rest) >= room:
            view = memoryview(rest)
            yield b"".join([*held, rest if len(rest) == room else view[:room]])
            held, rest, room = [], view[room:], size
        if rest:
            held.append(rest)
            room -= len(rest)
    if held:
        yield b"".join(held)
