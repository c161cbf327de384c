"""Reading a `.tracez` as grouped text. `tracez_format` describes the layout."""

import os
import struct
from collections.abc import Generator, Iterator
from copy import copy
from functools import cached_property
from itertools import chain
from typing import BinaryIO, NamedTuple

import zstandard

from tracefix.trace import _scanner, limits, markers
from tracefix.trace.containers import CONTAINERS, stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, gather, skip
from tracefix.trace.containers.tracez_format import (
    BLOCK_ENTRY,
    COUNT,
    FOOTER,
    PAIR,
    WARP_ENTRY,
)
from tracefix.trace.header import Header, parse_header

_READ_BYTES = 65536
# A frame of any size is decompressed from pieces of this size, each of which gives at most 32 MiB.
_FRAME_PIECE_BYTES = 1024
# How much of the index and of the records the compiled code is shown. A warp must fit in both.
_INDEX_WINDOW = 32768
_RECORDS_WINDOW = 131072
# A frame with no more content than this is decompressed in one step.
_SMALL_FRAME_BYTES = 16 * limits.MIB
# zstd refuses a shorter dictionary.
_MIN_DICTIONARY_BYTES = 8


class _Preamble(NamedTuple):
    """Everything that comes before the first warp's record."""

    header_text: bytes
    header: Header
    dictionary: zstandard.ZstdCompressionDict | None
    records_start: int


class _IndexedCounts(NamedTuple):
    """A warp's line counts according to the index."""

    lines: int
    lines_by_frame: tuple[int, ...]


class _FileReader:
    """A buffered reader with its own position, so that several can share a file."""

    def __init__(self, fd: int, position: int, end: int, subject: str) -> None:
        """Read from `position`, and never past `end`. Errors name the `subject` being read."""
        self.position = position
        self._fd = fd
        self._end = end
        self._subject = subject
        self._buffer = b""
        self._buffer_start = 0

    def take(self, size: int) -> bytes:
        """Return the next `size` bytes, or raise CorruptContainerError."""
        if self.position + size > self._end:
            raise CorruptContainerError(
                f"{self._subject} runs past its end, at byte {self.position}"
            )
        at = self.position - self._buffer_start
        if at < 0 or at + size > len(self._buffer):
            self._buffer = os.pread(self._fd, max(size, _READ_BYTES), self.position)
            self._buffer_start, at = self.position, 0
            if len(self._buffer) < size:
                raise CorruptContainerError(
                    "the file shrank while it was being read", is_truncated=True
                )
        self.position += size
        return self._buffer[at : at + size]

    def peek(self, size: int) -> memoryview:
        """Return the next `size` bytes, or as many as there are, without moving on."""
        size = max(min(size, self._end - self.position), 0)
        at = self.position - self._buffer_start
        if size and (at < 0 or at + size > len(self._buffer)):
            self._buffer = os.pread(self._fd, size + _READ_BYTES * 2, self.position)
            self._buffer_start, at = self.position, 0
        return memoryview(self._buffer)[at : at + size]

    def unpack(self, form: struct.Struct) -> tuple[int, ...]:
        """Return the next integers, which are laid out as `form`."""
        return form.unpack(self.take(form.size))


class TracezStream(ByteStream):
    """The grouped text that a `.tracez` encodes, with its marker lines rebuilt from the index."""

    container = "tracez"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()
        self._size = os.fstat(self._fd).st_size
        self._file_position = 0
        # Making one takes ten times as long as a small frame, but two threads cannot share one.
        self._idle_decompressors: list[zstandard.ZstdDecompressor] = []

    @cached_property
    def _preamble(self) -> _Preamble:
        head = os.pread(self._fd, 8192, 0)
        if b"\0" not in head:
            head = os.pread(self._fd, limits.HEADER, 0)
        header, nul, _ = head.partition(b"\0")
        if not nul and self._size > limits.HEADER:
            raise CorruptContainerError(
                f"the header is longer than the limit of {limits.HEADER} bytes"
            )
        reader = _FileReader(self._fd, len(header) + 1, self._size, "the file")
        dictionary_size = 0
        try:
            dictionary_size = reader.unpack(PAIR)[0]
            content = reader.take(min(dictionary_size, limits.TRACEZ_DICTIONARY))
        except CorruptContainerError:
            raise CorruptContainerError(
                "the file ends before its first warp", is_truncated=True
            ) from None
        if (
            dictionary_size > limits.TRACEZ_DICTIONARY
            or 0 < dictionary_size < _MIN_DICTIONARY_BYTES
        ):
            raise CorruptContainerError(
                f"the zstd dictionary has an invalid size of {dictionary_size} bytes"
            )
        dictionary = zstandard.ZstdCompressionDict(content) if content else None
        return _Preamble(header, parse_header(header), dictionary, reader.position)

    @cached_property
    def _index_start(self) -> int | None:
        """The file offset of the index, or None if the footer is missing or invalid."""
        first, end = self._preamble.records_start, self._size - FOOTER.size
        if end < first:
            return None
        start: int = FOOTER.unpack(os.pread(self._fd, FOOTER.size, end))[0]
        if not first <= start <= end - COUNT.size:
            return None
        # A truncated index can end in a warp's offset, which also points into the file. So check
        # that the index is empty, or that its first warp has the offset of the first record.
        entry = os.pread(self._fd, COUNT.size + BLOCK_ENTRY.size + WARP_ENTRY.size, start)
        is_empty = start == end - COUNT.size
        return start if is_empty or entry[-FOOTER.size :] == FOOTER.pack(first) else None

    def _index_at(self, position: int) -> _FileReader:
        return _FileReader(self._fd, position, self._size - FOOTER.size, "the index")

    def stored_position(self, offset: int) -> int:
        """Return the file offset of the end of the latest warp that was read."""
        return self._file_position

    def split_points(self, part_size: int) -> list[int]:
        """Return the file offsets of some thread blocks' entries in the index."""
        if self._index_start is None:
            return []
        ratio = CONTAINERS[self.container].typical_ratio
        split_points = []
        part_start = self._preamble.records_start
        index = self._index_at(self._index_start)
        for _ in range(index.unpack(COUNT)[0]):
            entry_start = index.position
            for warp in range(index.unpack(BLOCK_ENTRY)[-1]):
                _, frames, record_start = index.unpack(WARP_ENTRY)
                index.position += COUNT.size * frames
                if warp == 0 and (record_start - part_start) * ratio >= part_size:
                    split_points.append(entry_start)
                    part_start = record_start
        return split_points if index.position == self._size - FOOTER.size else []

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the text from offset `start`. Everything before it is decoded too."""
        return skip(gather(self._text_pieces(0, None)), start)

    def _part_chunks(self, start: int, stop: int | None) -> Generator[bytes, None, bool]:
        yield from gather(self._text_pieces(start, stop))
        return stop is not None

    def _text_pieces(self, start: int, stop: int | None) -> Iterator[bytes]:
        """Yield the text between two split points, as marker lines and decompressed data."""
        if start == 0:
            yield self._preamble.header_text
        if self._index_start is None:
            yield from self._text_without_index()
            return
        index = self._index_at(start or self._index_start + COUNT.size)
        records = _FileReader(self._fd, 0, self._index_start, "a warp's record")
        end = stop or self._size - FOOTER.size
        # `warp` of the open block's `warps` have been read. The two are equal between blocks.
        blocks = warp = warps = 0
        while warp < warps or index.position < end:
            text, begun, entries_size, records.position, warp, warps = _scanner.read_tracez_warps(
                index.peek(min(end - index.position, _INDEX_WINDOW)),
                records.peek(_RECORDS_WINDOW),
                records.position,
                warp,
                warps,
                self._preamble.header.tracer.has_clusters,
                self._decompress_small_frame,
                stream.CHUNK,
            )
            if text:
                index.position += entries_size
                blocks += begun
                self._file_position = records.position
                yield text
                continue
            # The next entry is large or faulty.
            if warp == warps:
                *ids, warps = index.unpack(BLOCK_ENTRY)
                yield markers.begin_block(ids[:3], self._cluster_ids(ids[3:]))
                blocks, warp = blocks + 1, 0
            else:
                yield from self._indexed_warp_text(index, records, warp)
                warp += 1
            if warp == warps:
                yield markers.END_BLOCK
        declared = self._index_at(self._index_start).unpack(COUNT)[0]
        if (start, stop) == (0, None) and blocks != declared:
            self._warn(f"the index declares {declared:,} thread blocks but has {blocks:,}")

    def _new_decompressor(self) -> zstandard.ZstdDecompressor:
        return zstandard.ZstdDecompressor(self._preamble.dictionary, limits.DECODER_MEMORY)

    def _decompress_small_frame(self, frame: bytes | memoryview) -> bytes:
        """Return a frame's content, or nothing if it is large or faulty."""
        try:
            decompressor = self._idle_decompressors.pop()
        except IndexError:
            decompressor = self._new_decompressor()
        try:
            if not 0 < zstandard.frame_content_size(frame) <= _SMALL_FRAME_BYTES:
                return b""
            # The arguments: no limit of its own, one frame, and no bytes after it.
            return decompressor.decompress(frame, 0, False, False)
        except zstandard.ZstdError:
            return b""
        finally:
            self._idle_decompressors.append(decompressor)

    def _indexed_warp_text(
        self, index: _FileReader, records: _FileReader, warp: int
    ) -> Iterator[bytes]:
        """Yield the text of the warp whose entry `index` is at."""
        count, frames, records.position = index.unpack(WARP_ENTRY)
        if frames > limits.TRACEZ_FRAMES:
            raise CorruptContainerError(
                f"the index gives a warp {frames:,} frames, "
                f"which is more than the limit of {limits.TRACEZ_FRAMES:,}"
            )
        lines = struct.unpack(f"<{frames}I", index.take(COUNT.size * frames))
        yield from self._warp_text(records, warp, _IndexedCounts(count, lines))
        self._file_position = records.position

    def _cluster_ids(self, ids: list[int]) -> list[int] | None:
        """Return the ids for a thread block's `cluster` lines, or None if it has no such lines.

        Text from before the 2.0 tracer has none, and must be read back as it was written.
        """
        return ids if any(ids) or self._preamble.header.tracer.has_clusters else None

    def _text_without_index(self) -> Iterator[bytes]:
        """Yield what is left of a truncated file, and then raise CorruptContainerError.

        Records hold their own lengths, so they can be read in order. Thread block ids were only in
        the index, and are inferred from each record's position.
        """
        header = self._preamble.header
        records = _FileReader(self._fd, self._preamble.records_start, self._size, "a warp's record")
        blocks = header.blocks if header.layout else 0
        try:
            for position in range(blocks):
                block = markers.block_at(position, header.grid)
                yield markers.begin_block(block, self._cluster_ids([0] * 7))
                for warp in range(header.warps_per_block):
                    yield from self._warp_text(records, warp, None)
                yield markers.END_BLOCK
        except CorruptContainerError:
            raise CorruptContainerError(
                "the footer and index are missing, and so are the last warps", is_truncated=True
            ) from None
        raise CorruptContainerError(
            "every warp is present, but the footer and index are missing, "
            "and with them the thread block and cluster ids",
            is_truncated=True,
        )

    def _warp_text(
        self, records: _FileReader, warp: int, indexed: _IndexedCounts | None
    ) -> Iterator[bytes]:
        """Yield the text of the warp whose record `records` is at, and check its line counts."""
        start = records.position
        recorded, frames = records.unpack(PAIR)
        count = recorded
        # If the index and the record contradict each other, the lines in the frames decide.
        if (
            indexed
            and recorded not in (indexed.lines, sum(indexed.lines_by_frame))
            and self._count_lines(records, frames) == indexed.lines
        ):
            count = indexed.lines
        index_confirms_frames = indexed is not None and frames == len(indexed.lines_by_frame)
        if frames > min(count, limits.TRACEZ_FRAMES) and not index_confirms_frames:
            raise CorruptContainerError(
                f"the warp record at byte {start} has {frames:,} frames for {count:,} lines"
            )
        yield markers.begin_warp(warp, count)
        lines_by_frame = []
        for _ in range(frames):
            lines = 0
            for piece in self._frame_lines(records):
                lines += _scanner.count_newlines(piece)
                yield piece
            lines_by_frame.append(lines)
        total = sum(lines_by_frame)
        if total != count:
            raise CorruptContainerError(
                f"the warp record at byte {start} declares {count:,} lines but has {total:,}"
            )
        if indexed and (indexed != (total, tuple(lines_by_frame)) or recorded != total):
            self._warn(f"the index and the warp record at byte {start} disagree on line counts")

    def _count_lines(self, records: _FileReader, frames: int) -> int:
        """Return the number of lines in the next frames, without moving `records`."""
        ahead = copy(records)
        pieces = (self._frame_lines(ahead) for _ in range(min(frames, limits.TRACEZ_FRAMES)))
        return sum(map(_scanner.count_newlines, chain.from_iterable(pieces)))

    def _frame_lines(self, records: _FileReader) -> Iterator[bytes]:
        """Yield the text of the next frame, with the final newline that the format leaves out."""
        piece = b""
        for piece in self._decompress_frame(records):
            yield piece
        if not piece.endswith(b"\n"):
            yield b"\n"

    def _decompress_frame(self, records: _FileReader) -> Iterator[bytes]:
        """Yield the content of the next frame."""
        start = records.position
        unread = records.unpack(COUNT)[0]
        frame = records.peek(min(unread, _SMALL_FRAME_BYTES))
        if len(frame) == unread and (content := self._decompress_small_frame(frame)):
            records.position += unread
            yield content
            return
        try:
            decoder = self._new_decompressor().decompressobj()
            is_first = True
            while unread and not decoder.eof:
                data = records.take(min(unread, _FRAME_PIECE_BYTES))
                unread -= len(data)
                if is_first and zstandard.frame_content_size(data) < 0:
                    self._warn(f"the zstd frame at byte {start} does not state its content size")
                is_first = False
                if piece := decoder.decompress(data):
                    yield piece
        except zstandard.ZstdError as error:
            raise CorruptContainerError(
                f"the zstd frame at byte {start} {_describe_error(error)}"
            ) from None
        if unread or decoder.unused_data or not decoder.eof:
            raise CorruptContainerError(
                f"the zstd frame at byte {start} does not have the size that its record gives"
            )

    def _warn(self, container_warning: str) -> None:
        """Record a defect that does not prevent reading, if it is the first."""
        self.container_warning = self.container_warning or container_warning


def _describe_error(error: Exception) -> str:
    if "too much memory" in str(error):
        return f"needs more memory than the limit of {limits.DECODER_MEMORY // limits.MIB} MiB"
    return f"is corrupt ({error})"
