"""Reading and writing xz, and starting to read at any of a file's blocks.

An xz file is one or more streams, and each stream is laid out as follows:

    | stream header | block | block | ... | index | stream footer |

The footer gives the size of the index, and the index gives the size of each block. So all blocks
can be found from the end of the file, without decompressing any.

The simulator runs `xz -dc`, which also reads the legacy `.lzma` format, so this module does too.
"""

import errno
import lzma
import os
import struct
import zlib
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import BinaryIO, NamedTuple

from tracefix.trace import limits
from tracefix.trace.containers import stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, skip

MAGIC = b"\xfd7zXZ\0"
_HEADER_BYTES = 12
_FOOTER_BYTES = 12
# The coder's properties, the size of the dictionary, and the size of the text.
_LEGACY_HEADER = struct.Struct("<BIq")
# A decoder needs a little memory besides its dictionary.
_DECODER_BYTES = limits.XZ_DICTIONARY + limits.MIB
_READ_BYTES = 32768
_MAX_INDEX_BYTES = 16 * limits.MIB
_MAX_BLOCKS = 200_000
# The compression level that the tracer uses.
_PRESET = 1
# Each piece of this much text is written as its own stream, so that many cores can read the file.
PIECE = 8 * limits.MIB


class _Stream(NamedTuple):
    """The file offsets of one xz stream, and the sizes of its blocks."""

    start: int
    index_start: int
    end: int
    # For each block, its size in the file, with padding, and the size of its text.
    block_sizes: list[tuple[int, int]]


class _Block(NamedTuple):
    """Where an xz block starts, in the text and in the file."""

    text_start: int
    file_start: int
    stream: _Stream


class _Index(NamedTuple):
    """The blocks of all streams. There are none if the file can only be read from its start."""

    blocks: list[_Block]
    text_size: int | None


def _varints(data: bytes) -> Iterator[int]:
    """Yield xz's variable-length integers, which have 7 bits in each byte and at most 9 bytes."""
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80 or shift == 63:
            yield value
            value = shift = 0


def _crc_matches(data: bytes, crc: bytes) -> bool:
    return zlib.crc32(data).to_bytes(4, "little") == crc


def _is_footer(data: bytes) -> bool:
    # A footer has a CRC32 (4 bytes), the index size (4), the stream flags (2) and "YZ".
    return data[10:] == b"YZ" and _crc_matches(data[4:10], data[:4])


class XzStream(ByteStream):
    """The text of an xz file."""

    container = "xz"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()
        self._file_position = 0

    def _stream_ending_at(self, end: int) -> _Stream | None:
        """Return the stream that ends at this file offset, or None if no valid one does."""
        footer = os.pread(self._fd, _FOOTER_BYTES, max(end - _FOOTER_BYTES, 0))
        if not _is_footer(footer):
            return None
        index_size = (int.from_bytes(footer[4:8], "little") + 1) * 4
        index_start = end - _FOOTER_BYTES - index_size
        if index_start < _HEADER_BYTES or index_size > _MAX_INDEX_BYTES:
            return None
        # The index has a zero byte, the number of blocks, two sizes for each block, and a CRC32.
        index = os.pread(self._fd, index_size, index_start)
        if not _crc_matches(index[:-4], index[-4:]):
            return None
        numbers = _varints(index[1:-4])
        block_count = min(next(numbers, 0), _MAX_BLOCKS)
        pairs = islice(zip(numbers, numbers, strict=False), block_count)
        # A block is padded to a multiple of four bytes.
        block_sizes = [((stored + 3) // 4 * 4, text_size) for stored, text_size in pairs]
        start = index_start - sum(stored for stored, _ in block_sizes) - _HEADER_BYTES
        if start < 0 or os.pread(self._fd, 8, start) != MAGIC + footer[8:10]:
            return None
        return _Stream(start, index_start, end, block_sizes)

    @cached_property
    def _index(self) -> _Index:
        """The indexes of all streams, which are found from the last stream to the first."""
        streams: list[_Stream] = []
        end = os.fstat(self._fd).st_size
        entries = 0
        while end:
            xz_stream = self._stream_ending_at(end)
            if xz_stream is None:
                return _Index([], None)
            entries += len(xz_stream.block_sizes) + 1  # An empty stream takes memory too.
            if entries > _MAX_BLOCKS:
                return _Index([], None)
            streams.append(xz_stream)
            end = xz_stream.start
        blocks: list[_Block] = []
        text_offset = 0
        for xz_stream in reversed(streams):
            file_offset = xz_stream.start + _HEADER_BYTES
            for stored_size, text_size in xz_stream.block_sizes:
                blocks.append(_Block(text_offset, file_offset, xz_stream))
                text_offset += text_size
                file_offset += stored_size
        return _Index(blocks, text_offset)

    def size(self) -> int | None:
        """Return the length of the text, or None if the file has no valid index."""
        return self._index.text_size

    def stored_position(self, offset: int) -> int:
        """Return the file offset that the latest read reached."""
        return self._file_position

    def split_points(self, part_size: int) -> list[int]:
        """Return the text offsets of xz blocks that are at least `part_size` apart."""
        split_points = [0]
        for block in self._index.blocks:
            if block.text_start - split_points[-1] >= part_size:
                split_points.append(block.text_start)
        return split_points[1:]

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the text from offset `start`, decompressing from the block that holds it."""
        blocks = self._index.blocks if start else []
        number = bisect_right(blocks, start, key=lambda block: block.text_start) - 1
        if number <= 0:
            yield from skip(self._streams_from(0), start)
        else:
            block = blocks[number]
            yield from skip(self._from_block(block), start - block.text_start)

    def _from_block(self, block: _Block) -> Iterator[bytes]:
        """Yield the text from the start of a block to the end of the file."""
        # The decoder is given the stream's header and then this block, as if it were the first.
        # It must stop before the index, which lists blocks that it has not seen.
        header = os.pread(self._fd, _HEADER_BYTES, block.stream.start)
        yield from self._decode(_new_decoder(), header, block.file_start, block.stream.index_start)
        yield from self._streams_from(block.stream.end)

    def _streams_from(self, position: int) -> Iterator[bytes]:
        """Yield the text of the stream at this file offset, and of all later streams."""
        # lzma.open would silently drop a damaged later stream.
        while data := os.pread(self._fd, 4096, position):
            # Zero bytes may separate streams, in multiples of four.
            padding = (len(data) - len(data.lstrip(b"\0"))) // 4 * 4
            position += padding
            if padding == len(data):
                continue
            if not self._has_stream_after(position):
                self._skip_trailing_bytes(position)
                return
            position = yield from self._one_stream(_new_decoder(), position)

    def _has_stream_after(self, position: int) -> bool:
        """Return whether the rest of the file starts or ends as a stream does.

        A stream that is truncated, or whose start is damaged, is thus never taken for other bytes.
        """
        if MAGIC.startswith(os.pread(self._fd, len(MAGIC), position)):
            return True
        footer_start = os.fstat(self._fd).st_size - _FOOTER_BYTES
        return footer_start > position and _is_footer(
            os.pread(self._fd, _FOOTER_BYTES, footer_start)
        )

    def _skip_trailing_bytes(self, position: int) -> None:
        self.trailing_bytes = os.fstat(self._fd).st_size - position

    def _one_stream(
        self, decoder: lzma.LZMADecompressor, position: int
    ) -> Generator[bytes, None, int]:
        """Yield the text of the stream at this file offset, and return the offset of its end."""
        position = yield from self._decode(decoder, b"", position, None)
        if not decoder.eof:
            raise CorruptContainerError("the xz stream is truncated", is_truncated=True)
        return position - len(decoder.unused_data)

    def _decode(
        self, decoder: lzma.LZMADecompressor, data: bytes, position: int, stop: int | None
    ) -> Generator[bytes, None, int]:
        """Feed the decoder `data`, and then the file from `position` to `stop`. Yield its text.

        Return the file offset reached. Decoding also ends where the stream or the file does.
        """
        while not decoder.eof:
            if decoder.needs_input and not data:
                wanted = _READ_BYTES if stop is None else min(_READ_BYTES, stop - position)
                data = os.pread(self._fd, wanted, position)
                position = self._file_position = position + len(data)
            try:
                chunk = decoder.decompress(data, stream.CHUNK)
            except lzma.LZMAError as error:
                raise CorruptContainerError(_describe_error(error)) from None
            except MemoryError:
                raise OSError(errno.ENOMEM, "there is no memory for its xz dictionary") from None
            if chunk:
                yield chunk
            elif not data and (position == stop or self._is_end_of_file(position)):
                break
            data = b""
        return position

    def _is_end_of_file(self, position: int) -> bool:
        return not os.pread(self._fd, 1, position)


class _LegacyStream(XzStream):
    """The text of a `.lzma` file, which is one stream without an index or a checksum."""

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the text from offset `start`, decompressing from the start of the file."""
        return skip(self._text(), start)

    def _text(self) -> Iterator[bytes]:
        end = yield from self._one_stream(_new_decoder(lzma.FORMAT_ALONE), 0)
        self._skip_trailing_bytes(end)


def _is_legacy(head: bytes) -> bool:
    """Return whether `xz` would take a file for `.lzma`, which has no magic number."""
    if len(head) < _LEGACY_HEADER.size:
        return False
    properties, dictionary, text_size = _LEGACY_HEADER.unpack_from(head)
    if properties >= 225 or not -1 <= text_size <= 2**38:
        return False
    # A dictionary has 2**n or 3 * 2**n bytes.
    return f"{dictionary:b}".rstrip("0") in ("1", "11")


def _new_decoder(stream_format: int = lzma.FORMAT_XZ) -> lzma.LZMADecompressor:
    return lzma.LZMADecompressor(stream_format, memlimit=_DECODER_BYTES)


def _describe_error(error: lzma.LZMAError) -> str:
    if "Memory" in str(error):
        limit = limits.XZ_DICTIONARY // limits.MIB
        return f"the xz stream needs more memory than the limit of {limit} MiB"
    return f"the xz stream is corrupt ({error})"


def is_content_of(fd: int, head: bytes, has_suffix: bool) -> bool:
    """Return whether the file starts with the magic number of xz, ends inside it, or is `.lzma`."""
    return MAGIC.startswith(head[: len(MAGIC)]) or _is_legacy(head)


def read(file: BinaryIO) -> ByteStream:
    """Return the decompressed text."""
    is_legacy = _is_legacy(os.pread(file.fileno(), _LEGACY_HEADER.size, 0))
    return _LegacyStream(file) if is_legacy else XzStream(file)


def write(file: BinaryIO, chunks: Iterable[bytes], threads: int) -> None:
    """Compress the text, at the level that the tracer uses."""
    if threads > 1:
        _write_in_parallel(file, chunks, threads)
        return
    encoder, piece_size = lzma.LZMACompressor(preset=_PRESET), 0
    for chunk in chunks:
        if piece_size >= PIECE:
            file.write(encoder.flush())
            encoder, piece_size = lzma.LZMACompressor(preset=_PRESET), 0
        file.write(encoder.compress(chunk))
        piece_size += len(chunk)
    file.write(encoder.flush())


def _write_in_parallel(file: BinaryIO, chunks: Iterable[bytes], threads: int) -> None:
    """Compress each piece in a thread, and write the results in order."""
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to load

    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[bytes]] = deque()
        piece = bytearray()
        for chunk in chunks:
            if len(piece) >= PIECE:
                if len(running) > threads:
                    file.write(running.popleft().result())
                running.append(pool.submit(lzma.compress, piece, preset=_PRESET))
                piece = bytearray()
            piece += chunk
        running.append(pool.submit(lzma.compress, piece, preset=_PRESET))
        file.writelines(future.result() for future in running)
