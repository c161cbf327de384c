"""A kernel's text as a stream of chunks, whichever container it is stored in."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, Self, TypeVar

from tracefix.trace import limits

# Small enough to stay in the processor's cache between the read and the scan.
CHUNK = 256 << 10

# A part of a kernel starts after the first newline of this text.
_BOUNDARY = b"\n#BEGIN_TB\n"
_MAX_IDLE_CURSORS = 8

# A progress callback, which is given the number of bytes of the file that have been read.
OnChunk = Callable[[int], None]
Chunk = TypeVar("Chunk", bound=bytes | memoryview)


class CorruptContainerError(Exception):
    """A container is corrupt or truncated. All the text before that point has been yielded."""

    def __init__(self, message: str, is_truncated: bool = False) -> None:
        super().__init__(message)
        self.is_truncated = is_truncated


class EncodeError(Exception):
    """The container cannot represent this text. The message is a clause about the kernel."""


class Part:
    """The text of some consecutive thread blocks, which can be iterated over once."""

    def __init__(self, chunks: Generator[bytes, None, bool]) -> None:
        self._chunks = chunks
        # Whether another thread block follows. It is known once all chunks have been read.
        self.is_followed = False

    def __iter__(self) -> Iterator[bytes]:
        self.is_followed = yield from self._chunks


@dataclass(eq=False)
class _Cursor:
    """A reader of a stream that can only move forward."""

    # The offset in the text of `chunk[used]`, which is the next byte to be read.
    position: int
    later_chunks: Iterator[bytes]
    chunk: bytes = b""
    used: int = 0


class ByteStream:
    """The text of a kernel file, after any decompression.

    This base class is an empty text. A container's subclass overrides `chunks`, on which ranges,
    lines and parts are built. Offsets count bytes of text, not bytes of the file. Leaving a `with`
    block closes the file.
    """

    # The key of its container in `CONTAINERS`.
    container = "text"

    def __init__(self, file: BinaryIO | None = None) -> None:
        self._file = file
        self._idle_cursors: list[_Cursor] = []
        # The first defect found in the container that does not prevent reading its text.
        self.container_warning: str | None = None
        # The number of bytes that follow the container in the file, once a read has reached them.
        self.trailing_bytes = 0
        # The error that ended a read through `until_error`.
        self.error: CorruptContainerError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file."""
        self._idle_cursors.clear()
        if self._file:
            self._file.close()

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the text from offset `start` to its end, or raise CorruptContainerError."""
        return iter(())

    def chunks_in_threads(self, threads: int) -> Generator[bytes, None, None]:
        """Yield the whole text as `chunks` does, but decode it in that many threads if possible.

        Closing the generator waits for the threads, and must come before closing the file.
        """
        yield from self.chunks()

    def stored_chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the bytes of the file from `start` on, without decompressing them."""
        assert self._file is not None
        while chunk := os.pread(self._file.fileno(), CHUNK, start):
            start += len(chunk)
            yield chunk

    def until_error(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield chunks of this text up to any corruption, which is stored in `error`."""
        try:
            yield from chunks
        except CorruptContainerError as error:
            self.error = error

    def with_progress(
        self, chunks: Iterator[Chunk], on_chunk: OnChunk | None, offset: int = 0
    ) -> Iterator[Chunk]:
        """Return chunks of this text that start at `offset`, and report each to `on_chunk`."""
        return self._reporting(chunks, on_chunk, offset) if on_chunk else chunks

    def _reporting(
        self, chunks: Iterator[Chunk], on_chunk: OnChunk, offset: int
    ) -> Iterator[Chunk]:
        for chunk in chunks:
            yield chunk
            offset += len(chunk)
            on_chunk(self.stored_position(offset))

    def size(self) -> int | None:
        """Return the length of the text, or None if only reading it would tell."""
        return None

    def stored_position(self, offset: int) -> int:
        """Return roughly how many bytes of the file were read to reach this offset of the text."""
        return offset

    def split_points(self, part_size: int) -> list[int]:
        """Return where `part` can divide the text into pieces of about `part_size` bytes.

        The list is empty if the file can only be read from its start.
        """
        return []

    def part(self, start: int, stop: int | None) -> Part:
        """Return the thread blocks that begin between two values from `split_points`.

        The values are opaque. A `start` of 0 includes the header, and a `stop` of None the end.
        """
        return Part(self._part_chunks(start, stop))

    def _part_chunks(self, start: int, stop: int | None) -> Generator[bytes, None, bool]:
        r"""Yield the text of a part, and return whether a thread block follows it.

        Here `start` and `stop` are offsets in the text, and may fall anywhere in a line. Each is
        moved forward to the next boundary, so neighbouring parts meet exactly:

                 start                              stop
                   v                                  v
            ...instructions\n#BEGIN_TB\n...instructions...\n#BEGIN_TB\n...
                             |<---------- this part ------->|<- the next part

        A boundary may span two chunks, so that a search of either chunk alone would miss it:

                       one chunk               the next chunk
            | ... 0 0 \n\n#END_TB\n\n#BEG | IN_TB\n\nthread block = ... |
                            |<-- held ->|

        While a boundary is being looked for, the last `len(_BOUNDARY)` bytes of each chunk are
        therefore held back, and searched again together with the next chunk.
        """
        chunks = self.chunks(start)
        if start > 0:
            first_block = _skip_to_boundary(chunks, start, stop)
            if first_block is None:
                return False
            start, rest_of_chunk = first_block
            chunks = chain([rest_of_chunk], chunks)
        if stop is None:
            yield from chunks
            return False
        return (yield from _read_to_boundary(chunks, start, stop))

    def read(self, start: int, end: int | None = None) -> Iterator[bytes]:
        """Yield the text from offset `start` to `end`, or to the end of the text.

        A compressed stream cannot go back, so a read continues where an earlier one stopped if it
        can. Reading every warp in order, k times over, then costs k passes over the file.
        """
        cursor = self._take_cursor(start)
        is_reusable = True
        try:
            while end is None or cursor.position < end:
                if cursor.used == len(cursor.chunk):
                    chunk = next(cursor.later_chunks, None)
                    if chunk is None:
                        return
                    cursor.chunk, cursor.used = chunk, 0
                # The wanted bytes are `chunk[first:last]`, which is empty until `start` is reached.
                first = cursor.used + max(start - cursor.position, 0)
                last = len(cursor.chunk)
                if end is not None:
                    last = min(last, cursor.used + end - cursor.position)
                cursor.position += last - cursor.used
                cursor.used = last
                if first < last:
                    yield cursor.chunk[first:last]
        except Exception:
            is_reusable = False  # The next read would mistake the error for the end of the text.
            raise
        finally:
            if is_reusable:
                self._idle_cursors.append(cursor)
                del self._idle_cursors[:-_MAX_IDLE_CURSORS]

    def _take_cursor(self, start: int) -> _Cursor:
        """Return the nearest idle cursor that has not passed `start`, or else a new one."""
        usable = [cursor for cursor in self._idle_cursors if cursor.position <= start]
        if not usable:
            return _Cursor(start, self.chunks(start))
        nearest = max(usable, key=lambda cursor: cursor.position)
        self._idle_cursors.remove(nearest)
        return nearest

    def line_chunks(self, start: int, end: int | None = None) -> Iterator[tuple[int, bytes]]:
        """Yield a range of the text in pieces that end at a line end, each with its offset."""
        for piece in complete_lines(self.read(start, end)):
            yield start, piece
            start += len(piece)


def _skip_to_boundary(
    chunks: Iterator[bytes], offset: int, stop: int | None
) -> tuple[int, bytes] | None:
    """Consume chunks that start at `offset`, up to the first boundary.

    Return the offset of its `#BEGIN_TB`, and the text from there to the end of the last chunk
    consumed. Return None if there is no boundary before `stop`.
    """
    held = b""
    for chunk in chunks:
        data = held + chunk  # This starts at `offset`.
        found_at = data.find(_BOUNDARY)
        if stop is not None and offset + max(found_at, 0) >= stop:
            return None
        if found_at >= 0:
            return offset + found_at + 1, data[found_at + 1 :]
        held = data[-len(_BOUNDARY) :]
        offset += len(data) - len(held)
    return None


def _read_to_boundary(
    chunks: Iterator[bytes], offset: int, stop: int
) -> Generator[bytes, None, bool]:
    """Yield chunks that start at `offset`, up to the first boundary at or after `stop`.

    Return whether there was such a boundary.
    """
    held = b""
    for chunk in chunks:
        if not held and offset + len(chunk) <= stop:
            # Most chunks end before `stop`, and need no search and no copy.
            offset += len(chunk)
            yield chunk
            continue
        data = held + chunk  # This starts at `offset`.
        found_at = data.find(_BOUNDARY, max(stop - offset, 0))
        if found_at >= 0:
            yield data[: found_at + 1]
            return True
        yield data[: -len(_BOUNDARY)]
        held = data[-len(_BOUNDARY) :]
        offset += len(data) - len(held)
    yield held
    return False


def skip(chunks: Iterable[bytes], count: int) -> Iterator[bytes]:
    """Yield the chunks without their first `count` bytes."""
    for chunk in chunks:
        if count < len(chunk):
            yield chunk[count:] if count else chunk
        count = max(count - len(chunk), 0)


def complete_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the same text in pieces that end with a newline.

    The last piece may lack one, and so may the pieces of a line that is longer than `limits.LINE`.
    """
    held = bytearray()
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        if end or len(held) > limits.LINE:
            yield b"".join((held, memoryview(chunk)[:end]))
            held.clear()
        held += chunk[end:]
    if held:
        yield bytes(held)


def gather(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join small pieces into chunks. The text before any corruption is still yielded."""
    held: list[bytes] = []
    size = 0
    try:
        for piece in pieces:
            held.append(piece)
            size += len(piece)
            if size >= CHUNK:
                yield b"".join(held)
                held, size = [], 0
    except CorruptContainerError:
        yield b"".join(held)
        raise
    yield b"".join(held)
