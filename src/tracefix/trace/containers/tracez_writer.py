"""Writing grouped text as `.tracez`."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

from tracefix.trace import limits
from tracefix.trace.containers.stream import EncodeError, complete_lines
from tracefix.trace.containers.tracez import BLOCK_ENTRY, COUNT, FOOTER, PAIR, WARP_ENTRY
from tracefix.trace.containers.tracez_reader import zstd
from tracefix.trace.header import read_header

FRAME_LINES = 2048
# A frame of long lines ends early. Only a replay region takes it further, up to the second size.
_LARGE_FRAME = 8 * limits.MIB
_MAX_FRAME_BYTES = 64 * limits.MIB
_TRAINING_BYTES = limits.MIB
_SAMPLE = 2048
_MARKER = re.compile(
    rb"[ \t]*(?:(#BEGIN_TB|#END_TB)\b.*"
    rb"|(thread|cluster|warp|insts)\s+(\w*)\s*=([\d, \t]{1,99})\r?)\n?"
)
# Upstream's level. It writes no checksums, but the zstd calls of its reader verify them.
_ENCODER_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 3,
    zstd.CompressionParameter.checksum_flag: 1,
}
_ID_FIELDS = {b"block": (0, 3), b"id": (3, 3), b"cta": (6, 3), b"rank": (9, 1)}


def write_tracez(file: BinaryIO, chunks: Iterable[bytes]) -> None:
    stream = iter(chunks)
    header, head = read_header(stream)
    if header.layout is None or b"\0" in header.text:
        raise EncodeError("its header is damaged")
    while len(head) < _TRAINING_BYTES and (chunk := next(stream, None)) is not None:
        head += chunk
    body = head[len(header.text) :]
    dictionary = _train(body) if len(head) >= _TRAINING_BYTES else None
    content = dictionary.dict_content if dictionary else b""
    # The last empty line belongs to the first block. The others are kept, so the text comes back.
    file.write(header.as_start_of_kernel({}) + b"\0")
    file.write(PAIR.pack(len(content), FRAME_LINES) + content)
    with SpooledTemporaryFile(4 * limits.MIB, dir=os.path.dirname(file.name)) as index:
        writer = _Writer(file, index, dictionary)
        for piece in complete_lines(chain([body], stream)):
            for item in _split_at_markers(piece):
                if isinstance(item, bytes):
                    writer.add_lines(item)
                else:
                    writer.add_marker(item)
        if writer.block is not None:
            raise EncodeError("its last block is not closed")
        index_start = file.tell()
        file.write(COUNT.pack(writer.blocks))
        index.seek(0)
        shutil.copyfileobj(index, file)
    file.write(FOOTER.pack(index_start))


def _train(body: bytes) -> "zstd.ZstdDict | None":
    samples = [body[at : at + _SAMPLE] for at in range(0, _TRAINING_BYTES // 2, _SAMPLE)]
    try:
        return zstd.train_dict(samples, limits.TRACEZ_DICTIONARY // 2)
    except zstd.ZstdError:
        return None


def _split_at_markers(piece: bytes) -> Iterator[bytes | re.Match[bytes]]:
    """Every marker has a = or a #, and looking for those is far quicker than a pattern."""
    done = 0
    equals, hashes = piece.find(b"="), piece.find(b"#")
    while equals >= 0 or hashes >= 0:
        at = equals if hashes < 0 or 0 <= equals < hashes else hashes
        start, end = piece.rfind(b"\n", 0, at) + 1, piece.find(b"\n", at) + 1 or len(piece)
        if match := _MARKER.fullmatch(piece, start, end):
            yield piece[done:start]
            yield match
            done = end
        if 0 <= equals < end:
            equals = piece.find(b"=", end)
        if 0 <= hashes < end:
            hashes = piece.find(b"#", end)
    yield piece[done:]


class _Writer:
    def __init__(
        self, file: BinaryIO, index: SpooledTemporaryFile[bytes], dictionary: "zstd.ZstdDict | None"
    ) -> None:
        self._file, self._index = file, index
        self._encoder = zstd.ZstdCompressor(
            options=_ENCODER_OPTIONS, zstd_dict=dictionary and dictionary.as_digested_dict
        )
        self.blocks = 0
        self.block: list[int] | None = None
        self._entries: list[bytes] = []
        self._record_start: int | None = None
        self._declared = (0, 0)
        self._frame_lines: list[int] = []
        self._held = bytearray()
        self._held_lines = 0
        self._in_replay = False

    def add_marker(self, marker: re.Match[bytes]) -> None:
        edge, key, field, text = marker.groups()
        numbers = [int(number) for number in (text or b"").replace(b",", b" ").split()]
        if (edge == b"#BEGIN_TB") != (self.block is None) or max(numbers, default=0) >= 2**32:
            raise EncodeError("its blocks are not well formed")
        if self.block is None:
            self.block = [0] * 10
            return
        self._end_warp()
        start, length = _ID_FIELDS.get(field, (0, 0))
        if edge:
            self._index.write(BLOCK_ENTRY.pack(*self.block, len(self._entries)))
            self._index.writelines(self._entries)
            self.blocks, self.block, self._entries = self.blocks + 1, None, []
        elif key == b"warp":
            if numbers != [len(self._entries)]:
                raise EncodeError("its warps are not numbered 0, 1, 2 and so on in each block")
        elif key == b"insts" and len(numbers) == 1:
            self._record_start = self._file.tell()
            self._declared = (numbers[0], -(-numbers[0] // FRAME_LINES))
            self._file.write(PAIR.pack(*self._declared))
        elif length and len(numbers) == length:
            self.block[start : start + length] = numbers
        else:
            raise EncodeError("its blocks are not well formed")

    def add_lines(self, lines: bytes) -> None:
        lines = lines.strip(b"\n")
        if not lines:
            return
        if self._record_start is None:
            raise EncodeError("it has text outside its warps")
        if b"\n\n" in lines:
            lines = re.sub(rb"\n+", b"\n", lines)
        count = lines.count(b"\n") + 1
        fits = len(self._held) + len(lines) < _LARGE_FRAME
        if fits and self._held_lines + count < FRAME_LINES:
            self._hold(lines, count)
            return
        rest, at = lines.split(b"\n"), 0
        while at < count:
            batch = rest[at : at + (max(FRAME_LINES - self._held_lines, 1) if fits else 1)]
            self._hold(b"\n".join(batch), len(batch))
            at += len(batch)
            # The simulator jumps back within a replay region, so a frame keeps one whole.
            if self._is_full and (not self._in_replay or len(self._held) >= _MAX_FRAME_BYTES):
                self._write_frame()

    @property
    def _is_full(self) -> bool:
        return self._held_lines >= FRAME_LINES or len(self._held) >= _LARGE_FRAME

    def _hold(self, lines: bytes, count: int) -> None:
        self._held += lines
        self._held += b"\n"
        self._held_lines += count
        if (at := lines.rfind(b" REPLAY_")) >= 0:
            self._in_replay = lines.startswith(b" REPLAY_START ", at)

    def _write_frame(self) -> None:
        # One call for the whole frame, so that it states its content size.
        frame = self._encoder.compress(self._held[:-1], zstd.ZstdCompressor.FLUSH_FRAME)
        self._file.write(COUNT.pack(len(frame)) + frame)
        self._frame_lines.append(self._held_lines)
        self._held.clear()
        self._held_lines, self._in_replay = 0, False

    def _end_warp(self) -> None:
        if self._record_start is None:
            return
        if self._held_lines:
            self._write_frame()
        counts = (sum(self._frame_lines), len(self._frame_lines))
        if counts[0] != self._declared[0]:
            raise EncodeError("a warp's 'insts' differs from its lines")
        if counts != self._declared:
            self._file.seek(self._record_start)
            self._file.write(PAIR.pack(*counts))
            self._file.seek(0, os.SEEK_END)
        entry = WARP_ENTRY.pack(*counts, self._record_start)
        self._entries.append(entry + b"".join(map(COUNT.pack, self._frame_lines)))
        self._record_start, self._frame_lines = None, []
