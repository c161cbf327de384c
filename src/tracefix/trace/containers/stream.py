"""A kernel as a stream of text, whatever holds it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Self, TypeVar

from tracefix.trace import limits

# Small enough to stay in the processor's cache between the read and the scan.
CHUNK = 256 << 10

BOUNDARY = b"\n#BEGIN_TB\n"
# Called with how far into its file a reader has come.
OnChunk = Callable[[int], None]
Chunk = TypeVar("Chunk", bound=bytes | memoryview)


class CorruptContainerError(Exception):
    """The container ends or breaks here. The text before was delivered."""

    def __init__(self, message: str, is_truncated: bool = False) -> None:
        super().__init__(message)
        self.is_truncated = is_truncated


class EncodeError(Exception):
    """The text has something that the container cannot hold."""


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
    position: int
    chunks: Iterator[bytes]
    held: bytes = b""
    used: int = 0


class ByteStream:
    """An empty text. Subclasses give `chunks`, on which ranges, lines and parts are built."""

    # The key of its container in `CONTAINERS`.
    container = "text"

    def __init__(self, file: BinaryIO | None = None) -> None:
        self._file = file
        self._idle_cursors: list[_Cursor] = []
        # The first fault of the container that does not keep its text from being read.
        self.container_warning: str | None = None
        # The error that ended a read through `until_error`.
        self.error: CorruptContainerError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._idle_cursors.clear()
        if self._file:
            self._file.close()

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        return iter(())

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
        """The length of the text, where that is known without reading it."""
        return None

    def stored_position(self, offset: int) -> int:
        """About how far into the file a reader at this offset of the text has come."""
        return offset

    def split_points(self, part_size: int) -> list[int]:
        """Where `part` can divide the file into pieces of about that much text."""
        return []

    def part(self, start: int, stop: int | None) -> Part:
        """Return the thread blocks that begin between two values from `split_points`.

        The values are opaque. A `start` of 0 includes the header, and a `stop` of None the end.
        """
        return Part(self._part_chunks(start, stop))

    def _part_chunks(self, start: int, stop: int | None) -> Generator[bytes, None, bool]:
        """Yield the text of a part, and return whether a thread block follows it."""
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
                    return False
                if inside := at >= 0:
                    position, data = position + at + 1, data[at + 1 :]
            if inside and stop is not None:
                at = data.find(BOUNDARY, max(stop - position, 0))
                if at >= 0:
                    yield data[: at + 1]
                    return True
            # Hold back what may be the start of the boundary that is looked for.
            far_from_stop = inside and (stop is None or position + len(data) <= stop)
            passed = len(data) if far_from_stop else max(len(data) - len(BOUNDARY), 0)
            if inside:
                yield data[:passed]
            position, held = position + passed, data[passed:]
        if inside:
            yield held
        return False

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
