"""Reading and writing xz, and entering a file at any of its blocks."""

import lzma
import os
import zlib
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property
from typing import BinaryIO, NamedTuple

from tracefix.trace import limits
from tracefix.trace.containers import stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, skip

MAGIC = b"\xfd7zXZ\0"
_EDGE = 12  # the size of a stream's header, and of its footer
_MAX_INDEX_BYTES = 16 * limits.MIB
_MAX_BLOCKS = 200_000
# Each piece becomes a stream of its own, so that what we write can be read on many cores.
PIECE = 8 * limits.MIB


class _Block(NamedTuple):
    text_start: int
    file_start: int
    stream_start: int
    index_start: int
    stream_end: int


def _varints(data: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80 or shift == 63:
            yield value
            value = shift = 0


def _crc_matches(data: bytes, crc: bytes) -> bool:
    return zlib.crc32(data).to_bytes(4, "little") == crc


class XzStream(ByteStream):
    container = "xz"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()
        self._furthest = 0

    def _stream_before(self, end: int) -> tuple[int, int, list[tuple[int, int]]] | None:
        """A stream's start, its index's, and its blocks' stored and plain sizes."""
        footer = os.pread(self._fd, _EDGE, max(end - _EDGE, 0))
        index_size = (int.from_bytes(footer[4:8], "little") + 1) * 4
        index_start = end - _EDGE - index_size
        if footer[10:] != b"YZ" or not _crc_matches(footer[4:10], footer[:4]):
            return None
        if index_start < _EDGE or index_size > _MAX_INDEX_BYTES:
            return None
        index = os.pread(self._fd, index_size, index_start)
        if not _crc_matches(index[:-4], index[-4:]):
            return None
        numbers = _varints(index[1:-4])
        records = zip(range(min(next(numbers, 0), _MAX_BLOCKS)), numbers, numbers, strict=False)
        sizes = [((stored + 3) & ~3, plain) for _, stored, plain in records]
        start = index_start - sum(stored for stored, _ in sizes) - _EDGE
        if start < 0 or os.pread(self._fd, 8, start) != MAGIC + footer[8:10]:
            return None
        return start, index_start, sizes

    @cached_property
    def _index(self) -> tuple[list[_Block], int | None]:
        """Every block and the text's size; nothing if the file must be read from its start."""
        streams, end, count = [], os.fstat(self._fd).st_size, 0
        while end:
            stream = self._stream_before(end)
            if stream is None or (count := count + len(stream[2]) + 1) > _MAX_BLOCKS:
                return [], None
            streams.append((*stream, end))
            end = stream[0]
        blocks, offset = [], 0
        for start, index_start, sizes, stream_end in reversed(streams):
            position = start + _EDGE
            for stored, plain in sizes:
                blocks.append(_Block(offset, position, start, index_start, stream_end))
                offset, position = offset + plain, position + stored
        return blocks, offset

    def size(self) -> int | None:
        return self._index[1]

    def stored_position(self, offset: int) -> int:
        return self._furthest

    def split_points(self, part_size: int) -> list[int]:
        split_points = [0]
        for block in self._index[0]:
            if block.text_start - split_points[-1] >= part_size:
                split_points.append(block.text_start)
        return split_points[1:]

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        blocks = self._index[0] if start else []
        at = bisect_right(blocks, start, key=lambda block: block.text_start) - 1
        if at <= 0:
            yield from skip(self._streams_from(0), start)
        else:
            yield from skip(self._from_block(blocks[at]), start - blocks[at].text_start)

    def _from_block(self, block: _Block) -> Iterator[bytes]:
        # The decoder stops short of the index, which lists blocks that it has not seen.
        head = os.pread(self._fd, _EDGE, block.stream_start)
        yield from self._decode(_decoder(), head, block.file_start, block.index_start)
        yield from self._streams_from(block.stream_end)

    def _streams_from(self, position: int) -> Iterator[bytes]:
        # lzma.open would silently drop a damaged later stream.
        while data := os.pread(self._fd, 4096, position):
            padding = (len(data) - len(data.lstrip(b"\0"))) & ~3
            position += padding
            if padding < len(data):
                decoder = _decoder()
                position = yield from self._decode(decoder, b"", position, None)
                if not decoder.eof:
                    raise CorruptContainerError("the xz stream is cut short", is_truncated=True)
                position -= len(decoder.unused_data)

    def _decode(
        self, decoder: lzma.LZMADecompressor, data: bytes, position: int, stop: int | None
    ) -> Generator[bytes, None, int]:
        while not decoder.eof:
            if decoder.needs_input and not data:
                wanted = 32768 if stop is None else min(32768, stop - position)
                data = os.pread(self._fd, wanted, position)
                position = self._furthest = position + len(data)
            try:
                chunk = decoder.decompress(data, stream.CHUNK)
            except lzma.LZMAError as error:
                raise CorruptContainerError(_explain(error)) from None
            if chunk:
                yield chunk
            elif not data and not os.pread(self._fd, position != stop, position):
                break
            data = b""
        return position


def _decoder() -> lzma.LZMADecompressor:
    return lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=limits.DECODER_MEMORY)


def _explain(error: lzma.LZMAError) -> str:
    if "Memory" in str(error):
        return (
            f"the xz stream demands more memory than the limit of {limits.DECODER_MEMORY >> 20} MiB"
        )
    return f"the xz stream is corrupt ({error})"


def is_content_of(fd: int, head: bytes, has_suffix: bool) -> bool:
    """Return whether the file starts with the magic number of xz, or ends inside it."""
    return MAGIC.startswith(head[: len(MAGIC)])


def read(file: BinaryIO) -> ByteStream:
    """Return the decompressed text."""
    return XzStream(file)


def write(file: BinaryIO, chunks: Iterable[bytes], threads: int) -> None:
    """Compress at the tracer's level."""
    if threads > 1:
        _write_in_parallel(file, chunks, threads)
        return
    encoder, taken = lzma.LZMACompressor(preset=1), 0
    for chunk in chunks:
        if taken >= PIECE:
            file.write(encoder.flush())
            encoder, taken = lzma.LZMACompressor(preset=1), 0
        file.write(encoder.compress(chunk))
        taken += len(chunk)
    file.write(encoder.flush())


def _write_in_parallel(file: BinaryIO, chunks: Iterable[bytes], threads: int) -> None:
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to load

    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[bytes]] = deque()
        piece = bytearray()
        for chunk in chunks:
            if len(piece) >= PIECE:
                if len(running) > threads:
                    file.write(running.popleft().result())
                running.append(pool.submit(lzma.compress, piece, preset=1))
                piece = bytearray()
            piece += chunk
        running.append(pool.submit(lzma.compress, piece, preset=1))
        file.writelines(future.result() for future in running)
