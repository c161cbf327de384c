"""A kernel file whose header has been read, which is the base of grouped and raw kernels."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Self

from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, OnChunk
from tracefix.trace.header import Header, read_header
from tracefix.trace.provenance import Origin
from tracefix.trace.summaries import Place
from tracefix.trace.tracer_stats import TracerStatsRow


class Truncation(NamedTuple):
    """Why a kernel is known to be truncated, as a clause, and where it ends."""

    reason: str
    place: Place = Place()


class FileStart(NamedTuple):
    """A header, and the text that comes after it."""

    header: Header
    # All the text that was read to find the header's end.
    head: bytes
    # The chunks after that.
    rest: Iterator[bytes]


def read_start(text: ByteStream, chunks: Iterator[bytes] | None = None) -> FileStart:
    """Read the header at the start of a text, from `chunks` if those are given."""
    chunks = text.until_error(chunks or text.chunks())
    header, head = read_header(chunks)
    return FileStart(header, head, chunks)


class TraceFile:
    """A kernel file. One that is neither a `Kernel` nor a `RawKernel` has an unusable header."""

    is_raw = False

    def __init__(
        self,
        name: str,
        text: ByteStream,
        row: TracerStatsRow | None = None,
        origin: Origin | None = None,
        start: FileStart | None = None,
    ) -> None:
        """Read the header of `text`, unless `start` already has it.

        `name` is relative to the trace folder, and `row` is the kernel's row in the tracer's
        statistics file. `origin` describes its raw file, and is None for a temporary file.
        """
        self.name = name
        self.text = text
        self.row = row
        self.origin = origin
        self.header, self.head, rest = start or read_start(text)
        self._unread: Iterator[bytes] | None = rest

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.text.close()

    @property
    def container_error(self) -> CorruptContainerError | None:
        """Why the container could not be read to its end, as far as it has been read."""
        return self.text.error

    def container_or_header_truncation(self) -> Truncation | None:
        """Return the truncation that the container or the header shows, if either shows one."""
        if error := self.container_error:
            return Truncation(str(error)) if error.is_truncated else None
        if self.header.is_truncated:
            return Truncation("it ends inside its header" if self.head else "it is empty")
        return None

    def _body_chunks(self, on_chunk: OnChunk | None) -> Iterator[bytes | memoryview]:
        """Return the text after the header. Only the first pass continues the header's read."""
        start = len(self.header.text)
        chunks: Iterator[bytes | memoryview]
        if self._unread is None:
            chunks = self.text.until_error(self.text.chunks(start))
        else:
            chunks = chain([memoryview(self.head)[start:]], self._unread)
            self._unread = None
        return self.text.with_progress(chunks, on_chunk, start)
