"""Reading and writing xz, and starting to read at any of a file's blocks.

The simulator runs `xz -dc`, which also reads the legacy `.lzma` format, so this module does too.
"""

import errno
import lzma
import os
import struct
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from typing import BinaryIO

from tracefix.trace import limits
from tracefix.trace.containers import stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, skip
from tracefix.trace.containers.threads import map_ahead
from tracefix.trace.containers.xz_index import (
    FOOTER_BYTES,
    MAGIC,
    Block,
    Index,
    is_footer,
    read_index,
)

# The coder's properties, the size of the dictionary, and the size of the text.
_LEGACY_HEADER = struct.Struct("<BIq")
# A decoder needs a little memory besides its dictionary.
_DECODER_BYTES = limits.XZ_DICTIONARY + limits.MIB
_READ_BYTES = 32768
# The compression level that the tracer uses.
_PRESET = 1
# Each piece of this much text is written as its own stream, so that many cores can read the file.
PIECE = 8 * limits.MIB
# A thread holds a whole block, so a file with larger ones is read by one thread. The tracer's have
# 3 MiB of text.
_MAX_HELD_BLOCK = PIECE + limits.MIB
# So is text that is compressed by more than this, which is about as quick to decode as to scan.
_MAX_RATIO_FOR_THREADS = 100


class XzStream(ByteStream):
    """The text of an xz file."""

    container = "xz"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._fd = file.fileno()
        self._file_position = 0

    @cached_property
    def _index(self) -> Index:
        return read_index(self._fd)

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

    def chunks_in_threads(self, threads: int) -> Generator[bytes, None, None]:
        """Yield the whole text, with each block decompressed in one of that many threads."""
        blocks = self._index.blocks if threads > 1 else []
        if not _are_worth_threads(blocks):
            yield from self.chunks()
            return
        # At any damage one decoder starts again, so that the text and the error are those of
        # `chunks`. It loses up to a chunk of text before the damage, so that much is held back.
        held: deque[bytes] = deque()
        given = 0
        with closing(map_ahead(self._block_text, blocks, threads, ahead=threads)) as texts:
            for block, text in zip(blocks, texts, strict=True):
                if text is None:
                    break
                held.extend(text)
                self._file_position = block.file_start + block.size.stored
                end = block.text_start + block.size.text
                while held and given + len(held[0]) + stream.CHUNK <= end:
                    given += len(held[0])
                    yield held.popleft()
            else:
                yield from held
                return
        yield from skip(self.chunks(), given)

    def _block_text(self, block: Block) -> list[bytes] | None:
        """Return the chunks of a block, or None if anything is wrong with it."""
        decoder, data = _new_decoder(), block.read_as_stream(self._fd)
        chunks, missing = [], block.size.text
        try:
            while not decoder.eof and missing >= 0:
                if not (chunk := decoder.decompress(data, stream.CHUNK)):
                    break
                chunks.append(chunk)
                data, missing = b"", missing - len(chunk)
        except (lzma.LZMAError, MemoryError):
            return None
        return chunks if decoder.eof and not (missing or decoder.unused_data) else None

    def _from_block(self, block: Block) -> Iterator[bytes]:
        """Yield the text from the start of a block to the end of the file."""
        # The decoder is given the stream's header and then this block, as if it were the first.
        # It must stop before the index, which lists blocks that it has not seen.
        header, stop = block.stream.header, block.stream.index_start
        yield from self._decode(_new_decoder(), header, block.file_start, stop)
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
        footer_start = os.fstat(self._fd).st_size - FOOTER_BYTES
        return footer_start > position and is_footer(os.pread(self._fd, FOOTER_BYTES, footer_start))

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


def _are_worth_threads(blocks: list[Block]) -> bool:
    sizes = [block.size for block in blocks]
    if len(sizes) < 2 or any(max(size) > _MAX_HELD_BLOCK for size in sizes):
        return False
    stored, text = sum(size.stored for size in sizes), sum(size.text for size in sizes)
    return text <= stored * _MAX_RATIO_FOR_THREADS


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
        with closing(map_ahead(_compress, map(list, _pieces(chunks)), threads, threads)) as streams:
            file.writelines(streams)
    else:
        file.writelines(map(_compress, _pieces(chunks)))


def _pieces(chunks: Iterable[bytes]) -> Iterator[Iterator[bytes]]:
    """Yield the chunks of each stream, which must be used up in turn. There is at least one."""
    rest = iter(chunks)

    def piece(first: bytes) -> Iterator[bytes]:
        size = len(first)
        yield first
        while size < PIECE and (chunk := next(rest, None)) is not None:
            size += len(chunk)
            yield chunk

    yield piece(next(rest, b""))
    yield from map(piece, rest)


def _compress(chunks: Iterable[bytes]) -> bytes:
    encoder = lzma.LZMACompressor(preset=_PRESET)
    return b"".join([*map(encoder.compress, chunks), encoder.flush()])
