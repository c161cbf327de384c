"""Finding the blocks of an xz file, and making a stream of one block alone.

An xz file is one or more streams, and each stream is laid out as follows:

    | stream header | block | block | ... | index | stream footer |

The footer gives the size of the index, and the index gives the size of each block. So all blocks
can be found from the end of the file, without decompressing any.
"""

import os
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tracefix.trace import limits

MAGIC = b"\xfd7zXZ\0"
FOOTER_BYTES = 12
_HEADER_BYTES = 12
_MAX_INDEX_BYTES = 16 * limits.MIB
_MAX_BLOCKS = 200_000


class BlockSize(NamedTuple):
    """What the index says about a block."""

    unpadded: int
    text: int

    @property
    def stored(self) -> int:
        """Its size in the file, where it is padded to a multiple of four bytes."""
        return (self.unpadded + 3) // 4 * 4


class Stream(NamedTuple):
    """The file offsets of one xz stream, and the sizes of its blocks."""

    start: int
    index_start: int
    end: int
    # The two bytes that say which checksum its blocks have.
    flags: bytes
    block_sizes: list[BlockSize]

    @property
    def header(self) -> bytes:
        """The bytes before its first block."""
        return MAGIC + self.flags + _crc(self.flags)


class Block(NamedTuple):
    """Where an xz block starts, in the text and in the file."""

    text_start: int
    file_start: int
    size: BlockSize
    stream: Stream

    def read_as_stream(self, fd: int) -> bytes:
        """Return a stream of only this block, so that a decoder verifies its sizes too."""
        stored = os.pread(fd, self.size.stored, self.file_start)
        index = _encode_index([self.size])
        fields = (len(index) // 4 - 1).to_bytes(4, "little") + self.stream.flags
        return b"".join((self.stream.header, stored, index, _crc(fields), fields, b"YZ"))


class Index(NamedTuple):
    """The blocks of all streams. There are none if the file can only be read from its start."""

    blocks: list[Block]
    text_size: int | None


def read_index(fd: int) -> Index:
    """Return the indexes of all streams, which are found from the last stream to the first."""
    streams: list[Stream] = []
    end = os.fstat(fd).st_size
    entries = 0
    while end:
        stream = _stream_ending_at(fd, end)
        if stream is None:
            return Index([], None)
        entries += len(stream.block_sizes) + 1  # An empty stream takes memory too.
        if entries > _MAX_BLOCKS:
            return Index([], None)
        streams.append(stream)
        end = stream.start
    blocks: list[Block] = []
    text_offset = 0
    for stream in reversed(streams):
        file_offset = stream.start + _HEADER_BYTES
        for size in stream.block_sizes:
            blocks.append(Block(text_offset, file_offset, size, stream))
            text_offset += size.text
            file_offset += size.stored
    return Index(blocks, text_offset)


def is_footer(data: bytes) -> bool:
    """Return whether these are a CRC32 (4 bytes), the index size (4), the flags (2) and "YZ"."""
    return data[10:] == b"YZ" and _crc(data[4:10]) == data[:4]


def _stream_ending_at(fd: int, end: int) -> Stream | None:
    """Return the stream that ends at this file offset, or None if no valid one does."""
    footer = os.pread(fd, FOOTER_BYTES, max(end - FOOTER_BYTES, 0))
    if not is_footer(footer):
        return None
    index_size = (int.from_bytes(footer[4:8], "little") + 1) * 4
    index_start = end - FOOTER_BYTES - index_size
    if index_start < _HEADER_BYTES or index_size > _MAX_INDEX_BYTES:
        return None
    index = os.pread(fd, index_size, index_start)
    numbers = _decode_varints(index[1:-4])
    block_count = min(next(numbers, 0), _MAX_BLOCKS)
    sizes = list(islice(map(BlockSize, numbers, numbers), block_count))
    # A reader of single blocks never shows this index to a decoder, so every byte is checked here.
    if index != _encode_index(sizes):
        return None
    start = index_start - sum(size.stored for size in sizes) - _HEADER_BYTES
    stream = Stream(start, index_start, end, footer[8:10], sizes)
    return stream if start >= 0 and os.pread(fd, _HEADER_BYTES, start) == stream.header else None


def _encode_index(sizes: list[BlockSize]) -> bytes:
    """Return a zero byte, the number of blocks, two sizes for each block, padding and a CRC32."""
    index = bytearray(1)
    for number in (len(sizes), *(number for size in sizes for number in size)):
        while number >= 0x80:
            index.append(number & 0x7F | 0x80)
            number >>= 7
        index.append(number)
    index += bytes(-len(index) % 4)
    return bytes(index) + _crc(index)


def _decode_varints(data: bytes) -> Iterator[int]:
    """Yield xz's variable-length integers, which have 7 bits in each byte and at most 9 bytes."""
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80 or shift == 63:
            yield value
            value = shift = 0


def _crc(data: bytes | bytearray) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")
