"""Reading `.tracez`, release 2.0's container, as the text that it stands for."""

import os
import struct
import sys
from collections.abc import Generator, Iterator
from copy import copy
from functools import cached_property
from itertools import chain
from typing import BinaryIO, NamedTuple

from tracefix.trace import limits, markers
from tracefix.trace.containers import CONTAINERS, stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, gather, skip
from tracefix.trace.containers.tracez import BLOCK_ENTRY, COUNT, FOOTER, PAIR, WARP_ENTRY
from tracefix.trace.header import Header, parse_header

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd


_WINDOW_LOG = limits.DECODER_MEMORY.bit_length() - 1


class _Front(NamedTuple):
    header: bytes
    parsed: Header
    dictionary: "zstd.ZstdDict | None"
    records_start: int


class _Reader:
    """Buffered reads from one position of a file that others read too."""

    def __init__(self, fd: int, position: int, end: int, what: str) -> None:
        self._fd, self.position, self._end, self._what = fd, position, end, what
        self._buffer, self._buffer_start = b"", 0

    def take(self, size: int) -> bytes:
        if self.position + size > self._end:
            raise CorruptContainerError(f"{self._what} runs past its end, at byte {self.position}")
        at = self.position - self._buffer_start
        if at < 0 or at + size > len(self._buffer):
            self._buffer = os.pread(self._fd, max(size, 65536), self.position)
            self._buffer_start, at = self.position, 0
            if len(self._buffer) < size:
                raise CorruptContainerError("the file shrank while it was read", is_truncated=True)
        self.position += size
        return self._buffer[at : at + size]

    def unpack(self, form: struct.Struct) -> tuple[int, ...]:
        return form.unpack(self.take(form.size))


class TracezStream(ByteStream):
    container = "tracez"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()
        self._size = os.fstat(self._fd).st_size
        self._furthest = 0

    @cached_property
    def _front(self) -> _Front:
        head = os.pread(self._fd, 8192, 0)
        if b"\0" not in head:
            head = os.pread(self._fd, limits.HEADER, 0)
        header, nul, _ = head.partition(b"\0")
        if not nul and self._size > limits.HEADER:
            raise CorruptContainerError(
                f"the header is longer than the limit of {limits.HEADER} bytes"
            )
        reader = _Reader(self._fd, len(header) + 1, self._size, "the file")
        dictionary_size = 0
        try:
            dictionary_size = reader.unpack(PAIR)[0]
            content = reader.take(min(dictionary_size, limits.TRACEZ_DICTIONARY))
        except CorruptContainerError:
            raise CorruptContainerError(
                "the file ends before its first warp", is_truncated=True
            ) from None
        if dictionary_size > limits.TRACEZ_DICTIONARY or 0 < dictionary_size < 8:
            raise CorruptContainerError(f"a dictionary cannot have {dictionary_size} bytes")
        dictionary = zstd.ZstdDict(content, is_raw=True) if content else None
        return _Front(header, parse_header(header), dictionary, reader.position)

    @cached_property
    def _index_start(self) -> int | None:
        """None if the last 8 bytes do not lead to an index, as after a cut."""
        first, end = self._front.records_start, self._size - FOOTER.size
        if end < first:
            return None
        start: int = FOOTER.unpack(os.pread(self._fd, FOOTER.size, end))[0]
        if not first <= start <= end - COUNT.size:
            return None
        # A cut index can end in a warp's offset, which also points into the file.
        entry = os.pread(self._fd, COUNT.size + BLOCK_ENTRY.size + WARP_ENTRY.size, start)
        return start if start == end - COUNT.size or entry[-8:] == FOOTER.pack(first) else None

    def _index_at(self, position: int) -> _Reader:
        return _Reader(self._fd, position, self._size - FOOTER.size, "the index")

    def stored_position(self, offset: int) -> int:
        return self._furthest

    def split_points(self, part_size: int) -> list[int]:
        """Positions in the index, each that of a block's entry."""
        if self._index_start is None:
            return []
        split_points, index, last = [], self._index_at(self._index_start), self._front.records_start
        for _ in range(index.unpack(COUNT)[0]):
            position = index.position
            for warp in range(index.unpack(BLOCK_ENTRY)[-1]):
                _, frames, offset = index.unpack(WARP_ENTRY)
                index.position += COUNT.size * frames
                if (
                    warp == 0
                    and (offset - last) * CONTAINERS[self.container].typical_ratio >= part_size
                ):
                    split_points.append(position)
                    last = offset
        return split_points if index.position == self._size - FOOTER.size else []

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        return skip(gather(self._pieces(0, None)), start)

    def _part_chunks(self, start: int, stop: int | None) -> Generator[bytes, None, bool]:
        yield from gather(self._pieces(start, stop))
        return stop is not None

    def _pieces(self, start: int, stop: int | None) -> Iterator[bytes]:
        if start == 0:
            yield self._front.header
        if self._index_start is None:
            yield from self._without_index()
            return
        index = self._index_at(start or self._index_start + COUNT.size)
        records = _Reader(self._fd, 0, self._index_start, "a warp's record")
        blocks = 0
        while index.position < (stop or self._size - FOOTER.size):
            *ids, warps = index.unpack(BLOCK_ENTRY)
            yield markers.begin_block(ids[:3], self._cluster(ids[3:]))
            for warp in range(warps):
                count, frames, records.position = index.unpack(WARP_ENTRY)
                if frames > limits.TRACEZ_FRAMES:
                    raise CorruptContainerError(
                        f"the index gives a warp {frames:,} frames, past the limit"
                    )
                lines = struct.unpack(f"<{frames}I", index.take(COUNT.size * frames))
                yield from self._warp(records, warp, (count, lines))
                self._furthest = records.position
            yield markers.END_BLOCK
            blocks += 1
        declared = self._index_at(self._index_start).unpack(COUNT)[0]
        if (start, stop) == (0, None) and blocks != declared:
            self._note(f"the index says {declared:,} blocks and holds {blocks:,}")

    def _cluster(self, ids: list[int]) -> list[int] | None:
        """Text from before the 2.0 tracer has no cluster lines, and comes back without."""
        return ids if any(ids) or self._front.parsed.tracer.has_clusters else None

    def _without_index(self) -> Iterator[bytes]:
        """Records carry their own lengths, so they can be walked; ids come from their position."""
        header = self._front.parsed
        records = _Reader(self._fd, self._front.records_start, self._size, "a warp's record")
        lost = "the footer and index are lost"
        try:
            for position in range(header.blocks if header.layout else 0):
                yield markers.begin_block(
                    markers.block_at(position, header.grid), self._cluster([0] * 7)
                )
                for warp in range(header.warps_per_block):
                    yield from self._warp(records, warp, None)
                yield markers.END_BLOCK
        except CorruptContainerError:
            raise CorruptContainerError(
                f"{lost}, and so are the last warps", is_truncated=True
            ) from None
        raise CorruptContainerError(
            f"{lost}, with the block and cluster ids; every warp is there", is_truncated=True
        )

    def _warp(
        self, records: _Reader, warp: int, indexed: tuple[int, tuple[int, ...]] | None
    ) -> Iterator[bytes]:
        start = records.position
        recorded, frames = records.unpack(PAIR)
        count = recorded
        if indexed and recorded not in (indexed[0], sum(indexed[1])):
            # The frames decide, where the index and the record contradict each other.
            count = indexed[0] if self._lines_in(records, frames) == indexed[0] else recorded
        if frames > min(count, limits.TRACEZ_FRAMES) and not (
            indexed and frames == len(indexed[1])
        ):
            raise CorruptContainerError(
                f"the record at byte {start} has {frames:,} frames for {count:,} lines"
            )
        yield markers.begin_warp(warp, count)
        found = []
        for _ in range(frames):
            lines = 0
            for piece in self._frame_lines(records):
                lines += piece.count(b"\n")
                yield piece
            found.append(lines)
        total = sum(found)
        if total != count:
            raise CorruptContainerError(
                f"the record at byte {start} says {count:,} lines and holds {total:,}"
            )
        if indexed and (indexed != (total, tuple(found)) or recorded != total):
            self._note(f"the index and the record at byte {start} disagree on its line counts")

    def _lines_in(self, records: _Reader, frames: int) -> int:
        ahead = copy(records)
        pieces = (self._frame_lines(ahead) for _ in range(min(frames, limits.TRACEZ_FRAMES)))
        return sum(piece.count(b"\n") for piece in chain.from_iterable(pieces))

    def _frame_lines(self, records: _Reader) -> Iterator[bytes]:
        last = b""
        for last in self._frame(records):
            yield last
        if not last.endswith(b"\n"):
            yield b"\n"

    def _frame(self, records: _Reader) -> Iterator[bytes]:
        start = records.position
        left = records.unpack(COUNT)[0]
        dictionary = self._front.dictionary
        try:
            decoder = zstd.ZstdDecompressor(
                dictionary and dictionary.as_digested_dict,
                {zstd.DecompressionParameter.window_log_max: _WINDOW_LOG},
            )
            data = records.take(min(left, 65536))
            left -= len(data)
            if zstd.get_frame_info(data).decompressed_size is None:
                self._note(f"the frame at byte {start} does not state its content size")
            while True:
                if piece := decoder.decompress(data, stream.CHUNK):
                    yield piece
                data = records.take(min(left, 65536)) if decoder.needs_input else b""
                left -= len(data)
                if decoder.eof or (decoder.needs_input and not data):
                    break
        except zstd.ZstdError as error:
            raise CorruptContainerError(f"the frame at byte {start} {_explain(error)}") from None
        if left or decoder.unused_data or not decoder.eof:
            raise CorruptContainerError(
                f"the frame at byte {start} is not as long as its record says"
            )

    def _note(self, container_warning: str) -> None:
        self.container_warning = self.container_warning or container_warning


def _explain(error: Exception) -> str:
    if "too much memory" in str(error):
        return f"demands more memory than the limit of {limits.DECODER_MEMORY >> 20} MiB"
    return f"is corrupt ({error})"
