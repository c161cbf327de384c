"""A kernel as a stream of text, whatever holds it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Self

from tracefix.trace import limits
from tracefix.trace.names import Container

# Small enough to stay in the processor's cache between the read and the scan.
CHUNK = 256 << 10

BOUNDARY = b"\n#BEGIN_TB\n"
# Follows a part's last chunk, compared by identity, when another part goes on from there.
MORE_BLOCKS = BOUNDARY[1:]


class CorruptContainerError(Exception):
    """The container ends or breaks here. The text before was delivered."""

    def __init__(self, message: str, is_truncated: bool = False) -> None:
        super().__init__(message)
        self.is_truncated = is_truncated


class EncodeError(Exception):
    """The text has something that the container cannot hold."""


@dataclass(eq=False)
class _Cursor:
    position: int
    chunks: Iterator[bytes]
    held: bytes = b""
    used: int = 0


class ByteStream:
    """An empty text. Subclasses give `chunks`, on which ranges, lines and parts are built."""

    container: Container = "text"

    def __init__(self, file: BinaryIO | None = None) -> None:
        self._file = file
        self._idle_cursors: list[_Cursor] = []
        # The first fault of the container that does not keep its text from being read.
        self.container_warning: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._idle_cursors.clear()
        if self._file:
            self._file.close()

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        return iter(())

    def size(self) -> int | None:
        """The length of the text, where that is known without reading it."""
        return None

    def stored_position(self, offset: int) -> int:
        """About how far into the file a reader at this offset of the text has come."""
        return offset

    def split_points(self, part_size: int) -> list[int]:
        """Where `part` can divide the file into pieces of about that much text."""
        return []

    def part(self, start: int, stop: int | None) -> Iterator[bytes]:
        """From the first block at or after `start` (0: the header) to the first at `stop`."""
        inside, position, held = start == 0, start, b""
        for chunk in self.chunks(start):
            if inside and not held and (stop is None or position + len(chunk) <= stop):
                position += len(chunk)
                yield chunk
                continue
            data = held + chunk
            if not inside:
                at = data.find(BOUNDARY)
                if stop is not None and position + max(at, 0) >= stop:
                    return
                if inside := at >= 0:
                    position, data = position + at + 1, data[at + 1 :]
            if inside and stop is not None:
                at = data.find(BOUNDARY, max(stop - position, 0))
                if at >= 0:
                    yield data[: at + 1]
                    yield MORE_BLOCKS
                    return
            # Hold back what may be the start of the boundary that is looked for.
            far_from_stop = inside and (stop is None or position + len(data) <= stop)
            passed = len(data) if far_from_stop else max(len(data) - len(BOUNDARY), 0)
            if inside:
                yield data[:passed]
            position, held = position + passed, data[passed:]
        if inside:
            yield held

    def read(self, start: int, end: int | None = None) -> Iterator[bytes]:
        """A range of the text.

        A stream cannot go back, so each reader that overlaps another gets a cursor of its own, and
        cursors are reused: k passes over every warp cost k passes over the file.
        """
        behind = [cursor for cursor in self._idle_cursors if cursor.position <= start]
        cursor = max(behind, key=lambda cursor: cursor.position, default=None)
        if cursor:
            self._idle_cursors.remove(cursor)
        else:
            cursor = _Cursor(start, self.chunks(start))
        is_reusable = True
        try:
            while end is None or cursor.position < end:
                if cursor.used == len(cursor.held):
                    held = next(cursor.chunks, None)
                    if held is None:
                        return
                    cursor.held, cursor.used = held, 0
                first = cursor.used + max(start - cursor.position, 0)
                last = len(cursor.held)
                if end is not None:
                    last = min(last, cursor.used + end - cursor.position)
                cursor.position += last - cursor.used
                cursor.used = last
                if first < last:
                    yield cursor.held[first:last]
        except Exception:
            is_reusable = False  # its next reader would take the damage for the end
            raise
        finally:
            if is_reusable:
                self._idle_cursors = [*self._idle_cursors[-7:], cursor]

    def line_chunks(self, start: int, end: int | None = None) -> Iterator[tuple[int, bytes]]:
        """A range as offsets and pieces that end with a line."""
        for piece in complete_lines(self.read(start, end)):
            yield start, piece
            start += len(piece)


class PlainStream(ByteStream):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        return self.read(start)

    def read(self, start: int, end: int | None = None) -> Iterator[bytes]:
        while chunk := os.pread(self._fd, CHUNK if end is None else min(CHUNK, end - start), start):
            start += len(chunk)
            yield chunk

    def size(self) -> int:
        return os.fstat(self._fd).st_size

    def split_points(self, part_size: int) -> list[int]:
        return list(range(part_size, self.size() - part_size // 2, part_size))


def skip(chunks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        if count < len(chunk):
            yield chunk[count:] if count else chunk
        count = max(count - len(chunk), 0)


def complete_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup so that each piece ends with a newline, but for the last and lines past the limit."""
    held = bytearray()
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        if end or len(held) > limits.LINE:
            yield b"".join((held, chunk[:end]))
            held.clear()
        held += chunk[end:]
    if held:
        yield bytes(held)
