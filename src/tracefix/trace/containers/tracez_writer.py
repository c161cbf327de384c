"""Writing grouped text as a `.tracez`. `tracez_format` describes the layout."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

import zstandard

from tracefix.trace import _scanner, limits, markers
from tracefix.trace.containers.stream import EncodeError, complete_lines
from tracefix.trace.containers.tracez_format import (
    BLOCK_ENTRY,
    COUNT,
    FOOTER,
    PAIR,
    WARP_ENTRY,
)
from tracefix.trace.header import read_header

# A frame ends when it has this many lines, or `_LARGE_FRAME` bytes.
FRAME_LINES = 2048
_LARGE_FRAME = 8 * limits.MIB
# An open replay region extends a frame, but only up to this size.
_MAX_FRAME_BYTES = 64 * limits.MIB
# A kernel with less text than this gets no dictionary.
_TRAINING_BYTES = limits.MIB
_SAMPLE_BYTES = 2048
# The level is upstream's. Upstream writes no checksums, but its reader verifies any that it finds.
_LEVEL = 3
# A thread block up to this size is held until it is complete, so that the compiled code takes it.
_MAX_HELD_BYTES = 8 * limits.MIB
# Threads are started for each batch of frames, so each must have about this much text to compress.
_BYTES_PER_THREAD = 2 * limits.MIB
_MAX_THREADS = 8
# For each marker with ids, where those start in a BLOCK_ENTRY.
_FIRST_ID = {b"thread block": 0, b"cluster id": 3, b"cluster cta": 6, b"cluster rank": 9}
_IDS_PER_BLOCK = 10
_BAD_MARKERS = "its thread block markers are malformed"


def write_tracez(file: BinaryIO, chunks: Iterable[bytes], threads: int = 1) -> None:
    """Write grouped text to a seekable file, or raise EncodeError if it is malformed."""
    stream = iter(chunks)
    header, head = read_header(stream)
    if header.layout is None or b"\0" in header.text:
        raise EncodeError("its header is damaged")
    while len(head) < _TRAINING_BYTES and (chunk := next(stream, None)) is not None:
        head += chunk
    body = head[len(header.text) :]
    dictionary = _train_dictionary(body) if len(head) >= _TRAINING_BYTES else None
    content = dictionary.as_bytes() if dictionary else b""
    # The empty lines after the header are stored, so that the same text is read back.
    file.write(header.as_start_of_kernel({}) + b"\0")
    file.write(PAIR.pack(len(content), FRAME_LINES) + content)
    with SpooledTemporaryFile(4 * limits.MIB, dir=os.path.dirname(file.name)) as index:
        compressor = _Compressor(dictionary, threads)
        writer = _Writer(file, index, compressor, header.blocks)
        for piece in _complete_blocks(chain([body], stream), compressor.batch_bytes):
            writer.add_text(piece)
        if writer.block_ids is not None:
            raise EncodeError("its last thread block has no #END_TB")
        index_start = file.tell()
        file.write(COUNT.pack(writer.block_count))
        index.seek(0)
        shutil.copyfileobj(index, file)
    file.write(FOOTER.pack(index_start))


def _complete_blocks(chunks: Iterable[bytes], min_bytes: int) -> Iterator[bytes]:
    """Yield the text in pieces of about `min_bytes` or more, which end with a thread block.

    A block that is too large to hold is cut between lines.
    """
    held: list[bytes] = []
    size = 0
    for piece in complete_lines(chunks):
        size += len(piece)
        if size >= min_bytes and (found_at := piece.rfind(markers.END_BLOCK)) >= 0:
            end = found_at + len(markers.END_BLOCK)
        elif size >= min_bytes + _MAX_HELD_BYTES or not piece.endswith(b"\n"):
            end = len(piece)
        else:
            held.append(piece)
            continue
        yield b"".join([*held, memoryview(piece)[:end]])
        held, size = [piece[end:]], len(piece) - end
    yield b"".join(held)


def _train_dictionary(body: bytes) -> zstandard.ZstdCompressionDict | None:
    """Return a zstd dictionary for the start of a kernel's body, or None if training fails."""
    samples = [
        body[at : at + _SAMPLE_BYTES] for at in range(0, _TRAINING_BYTES // 2, _SAMPLE_BYTES)
    ]
    try:
        return zstandard.train_dictionary(limits.TRACEZ_DICTIONARY // 2, [*samples])
    except zstandard.ZstdError:
        return None


class _Compressor:
    """Compresses batches of frames, to the same bytes with any number of threads."""

    def __init__(self, dictionary: zstandard.ZstdCompressionDict | None, threads: int) -> None:
        # zstd records a frame's content size, which the simulator needs, only if given it at once.
        self._zstd = zstandard.ZstdCompressor(_LEVEL, dictionary, write_checksum=True)
        # A zstandard that was built with the system's zstd has no threads for this.
        has_threads = "multi_compress_to_buffer" in zstandard.backend_features
        self._threads = min(threads, _MAX_THREADS) if has_threads else 1
        # How much text a batch should have.
        self.batch_bytes = self._threads * _BYTES_PER_THREAD if self._threads > 1 else 0

    def compress(self, contents: Sequence[bytes | memoryview]) -> Iterable[bytes]:
        """Return the frame for each content."""
        if self._threads == 1 or sum(map(len, contents)) < _BYTES_PER_THREAD // 8:
            return map(self._zstd.compress, contents)
        frames = self._zstd.multi_compress_to_buffer(list(contents), self._threads)
        return (frames[index].tobytes() for index in range(len(frames)))


class _Writer:
    """Writes warp records to `file`, and collects their index entries in `index`."""

    def __init__(
        self,
        file: BinaryIO,
        index: SpooledTemporaryFile[bytes],
        compressor: _Compressor,
        grid_blocks: int,
    ) -> None:
        self._file = file
        self._index = index
        self._compressor = compressor
        self._grid_blocks = grid_blocks
        self.block_count = 0
        # The open thread block's ids, or None between blocks, and the entries of its ended warps.
        self.block_ids: list[int] | None = None
        self._warp_entries: list[bytes] = []
        # The file offset of the open warp's record, or None between warps.
        self._record_start: int | None = None
        # The numbers of lines and frames that were written at the start of that record.
        self._declared_counts = (0, 0)
        self._lines_by_frame: list[int] = []
        # The open warp's full frames that are not written yet, and their size.
        self._full_frames: list[memoryview] = []
        self._full_bytes = 0
        # The text of the frame that is being filled.
        self._frame = bytearray()
        self._lines_in_frame = 0
        self._in_replay = False

    @property
    def _is_past_the_grid(self) -> bool:
        """Whether the last thread block has ended. The simulator reads no text after it."""
        return self.block_ids is None and self.block_count == self._grid_blocks

    def add_text(self, text: bytes) -> None:
        """Take the next complete lines."""
        done = 0
        while done < len(text):
            if self.block_ids is None:
                done += self._add_regular_blocks(memoryview(text)[done:])
            # The next block is large, unusual, or not all in this text.
            found_at = text.find(markers.END_BLOCK, done)
            end = found_at + len(markers.END_BLOCK) if found_at >= 0 else len(text)
            for item in markers.split_at_markers(text[done:end]):
                if isinstance(item, bytes):
                    self._add_lines(item)
                else:
                    self._add_marker(item)
            done = end

    def _add_regular_blocks(self, text: memoryview) -> int:
        """Write the thread blocks that the compiled code takes, and return their size in `text`."""
        records, entries, blocks, size = _scanner.write_tracez_blocks(
            text, self._file.tell(), FRAME_LINES, _LARGE_FRAME, self._compressor.compress
        )
        self._file.write(records)
        self._index.write(entries)
        self.block_count += blocks
        return size

    def _add_marker(self, marker: markers.Marker) -> None:
        """Take the next marker line."""
        key, numbers, _ = marker
        if key == b"#END_TB" and self._is_past_the_grid:
            return
        # #BEGIN_TB must come between thread blocks, and every other marker inside one.
        if (key == b"#BEGIN_TB") != (self.block_ids is None) or max(numbers) >= 2**32:
            raise EncodeError(_BAD_MARKERS)
        if self.block_ids is None:
            self.block_ids = [0] * _IDS_PER_BLOCK
            return
        if self._record_start is not None and not (self._lines_in_frame or self._lines_by_frame):
            # A warp's markers may be repeated before its first line. The last count holds.
            if key == b"warp" and numbers == [len(self._warp_entries)]:
                return
            if key == b"insts":
                self._file.seek(self._record_start)
                self._record_start = None
        self._end_warp()
        if key == b"#END_TB":
            self._end_block(self.block_ids)
        elif key == b"warp":
            # The format stores no warp numbers, so each must equal the warp's position.
            if numbers != [len(self._warp_entries)]:
                raise EncodeError("its warps are not numbered 0, 1, 2 and so on in each block")
        elif key == b"insts":
            self._begin_warp(numbers[0])
        else:
            self.block_ids[_FIRST_ID[key] : _FIRST_ID[key] + len(numbers)] = numbers

    def _end_block(self, ids: list[int]) -> None:
        self._index.write(BLOCK_ENTRY.pack(*ids, len(self._warp_entries)))
        self._index.writelines(self._warp_entries)
        self.block_count += 1
        self.block_ids = None
        self._warp_entries = []

    def _begin_warp(self, lines: int) -> None:
        """Start a record with the usual number of frames, which `_end_warp` corrects if needed."""
        frames = (lines + FRAME_LINES - 1) // FRAME_LINES
        self._record_start = self._file.tell()
        self._declared_counts = (lines, frames)
        self._file.write(PAIR.pack(lines, frames))

    def _add_lines(self, lines: bytes) -> None:
        """Take the next instruction lines. Empty lines are dropped."""
        lines = lines.strip(b"\n")
        if not lines or self._is_past_the_grid:
            return
        if self._record_start is None:
            raise EncodeError("it has text outside its warps")
        if b"\n\n" in lines:
            lines = re.sub(rb"\n+", b"\n", lines)
        lines += b"\n"
        done = 0
        while done < len(lines):
            # A frame that is full takes one line at a time.
            count, size = _scanner.skip_lines(
                memoryview(lines)[done:],
                max(FRAME_LINES - self._lines_in_frame, 1),
                max(_LARGE_FRAME - len(self._frame), 1),
            )
            self._add_to_frame(lines[done : done + size], count)
            done += size
            # The simulator jumps back within a replay region, so a region stays in one frame.
            if self._frame_is_full and (
                not self._in_replay or len(self._frame) >= _MAX_FRAME_BYTES
            ):
                self._end_frame()

    @property
    def _frame_is_full(self) -> bool:
        return self._lines_in_frame >= FRAME_LINES or len(self._frame) >= _LARGE_FRAME

    def _add_to_frame(self, lines: bytes, count: int) -> None:
        self._frame += lines
        self._lines_in_frame += count
        if (at := lines.rfind(b" REPLAY_")) >= 0:
            self._in_replay = lines.startswith(b" REPLAY_START ", at)

    def _end_frame(self) -> None:
        self._full_frames.append(memoryview(self._frame)[:-1])
        self._full_bytes += len(self._frame)
        self._lines_by_frame.append(self._lines_in_frame)
        self._frame, self._lines_in_frame, self._in_replay = bytearray(), 0, False
        if self._full_bytes >= self._compressor.batch_bytes:
            self._write_frames()

    def _write_frames(self) -> None:
        for frame in self._compressor.compress(self._full_frames):
            self._file.write(COUNT.pack(len(frame)) + frame)
        self._full_frames, self._full_bytes = [], 0

    def _end_warp(self) -> None:
        """Finish the open warp's record, if there is one, and make its index entry."""
        if self._record_start is None:
            return
        if self._lines_in_frame:
            self._end_frame()
        self._write_frames()
        counts = (sum(self._lines_by_frame), len(self._lines_by_frame))
        if counts[0] != self._declared_counts[0]:
            raise EncodeError("a warp's 'insts' count differs from its number of lines")
        if counts != self._declared_counts:
            self._file.seek(self._record_start)
            self._file.write(PAIR.pack(*counts))
            self._file.seek(0, os.SEEK_END)
        entry = WARP_ENTRY.pack(*counts, self._record_start)
        self._warp_entries.append(entry + b"".join(map(COUNT.pack, self._lines_by_frame)))
        self._record_start, self._lines_by_frame = None, []
