"""A grouped kernel, read warp by warp through the scanner."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from tracefix.trace import _scanner
from tracefix.trace.header import Header, read_header
from tracefix.trace.instruction import Instruction
from tracefix.trace.summaries import (
    Body,
    Shape,
    ShapeUse,
    Warp,
    decode_body,
    decode_shape,
    decode_use,
    decode_warp,
)
from tracefix.trace.text import MORE_BLOCKS, DamageError, Text
from tracefix.trace.tracer_stats import Row

# `ScanPath` in layout.h. The scanner falls back to the portable path where it must.
PARSE_EVERY_LINE, PORTABLE, VECTOR = range(3)
SCANNER_PATH = VECTOR

_MOST_KEPT = 10_000

OnChunk = Callable[[int], None]


class RecordedGrouping(NamedTuple):
    """What the journals say of the raw file that a kernel was grouped from."""

    raw_size: int | None
    raw_digest: str | None
    raw_ctime_ns: int | None
    lines_digest: int
    # Of the grouped file that was written, and of each version that was later made from that.
    grouped_digests: tuple[str, ...]

    def is_untouched(self, status: os.stat_result) -> bool:
        """Return whether the raw file with this status cannot have changed since."""
        return (status.st_size, status.st_ctime_ns) == (self.raw_size, self.raw_ctime_ns)


class LaterRun(NamedTuple):
    """A tracing run that came after a folder was grouped."""

    # Whether a raw kernel shows it, and not only a list.
    has_kernels: bool = False
    # The base addresses of shared and local memory, which all kernels of a process have in common.
    base_addresses: tuple[int, int] | None = None

    def excludes(self, header: Header) -> bool:
        """Return whether the kernel with this header was traced in another process."""
        theirs = header.base_addresses
        return bool(self.base_addresses and theirs) and theirs != self.base_addresses


class Origin(NamedTuple):
    """Where a grouped kernel lies, and what is known there of the raw file that it comes from."""

    grouped_path: str
    raw_path: str | None = None
    recorded: RecordedGrouping | None = None
    # Set if other files show that the folder was traced again.
    later_run: LaterRun | None = None


class Source:
    """A kernel file with its header read: what grouped and raw kernels have in common."""

    # None for a draft, which lies in no trace folder yet.
    origin: Origin | None = None

    def __init__(self, name: str, text: Text, row: Row | None = None) -> None:
        self.name = name
        self.text = text
        # The tracer's statistics row.
        self.row = row
        # Why the container could not be read to its end.
        self.damage: DamageError | None = None
        self._unread: Iterator[bytes] | None = self.guarded(text.chunks())
        self.header, self.head = read_header(self._unread)

    def guarded(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The chunks up to any damage, which is noted."""
        try:
            yield from chunks
        except DamageError as error:
            self.damage = error

    def _body_chunks(self) -> Iterator[bytes | memoryview]:
        """The first pass goes on where the header ended; later ones start again."""
        start, (unread, self._unread) = len(self.header.text), (self._unread, None)
        if unread is None:
            return self.guarded(self.text.chunks(start))
        return chain([memoryview(self.head)[start:]], unread)


class Kernel(Source):
    """`body` is None until `warps` has run to its end, and where the header is unusable."""

    body: Body | None = None
    # The unusual warps of an earlier scan, if they were few. A repair then need not scan again.
    _unusual: list[Warp] | None = None

    def warps(self, every: bool = True, on_chunk: OnChunk | None = None) -> Iterator[Warp]:
        """Scan the body. Without `every`, only the warps that are not as usual."""
        if self._unusual is not None and not every:
            yield from self._unusual
        elif self.header.layout is not None and not self.header.is_raw:
            start, line = len(self.header.text), self.header.text.count(b"\n") + 1
            kept: list[Warp] = []
            for warp in self.scan(self._body_chunks(), line, start, every, on_chunk):
                if not every and len(kept) <= _MOST_KEPT:
                    kept.append(warp)
                yield warp
            if not every and len(kept) <= _MOST_KEPT:
                self._unusual = kept

    def scan(
        self,
        chunks: Iterable[bytes | memoryview],
        line: int,
        offset: int,
        every: bool,
        on_chunk: OnChunk | None = None,
    ) -> Iterator[Warp]:
        """Scan text that starts outside any block, at that line and offset."""
        header = self.header
        assert header.layout is not None
        scanner = _scanner.Scanner(
            header.layout, header.grid, header.threads, line, offset, every, SCANNER_PATH
        )
        more_blocks = False
        for chunk in chunks:
            if more_blocks := chunk is MORE_BLOCKS:
                break
            for fields in scanner.feed(chunk):
                yield decode_warp(fields)
            if on_chunk:
                offset += len(chunk)
                on_chunk(self.text.stored_position(offset))
        last_warps, totals, anomalies, shapes = scanner.finish(more_blocks)
        yield from map(decode_warp, last_warps)
        self.body = decode_body(totals, anomalies, shapes)

    def shapes(
        self, wanted: Callable[[Shape], object] | None = None
    ) -> list[tuple[Shape, ShapeUse]]:
        """Each distinct shape, in order of appearance, with its counts and first place."""
        assert self.body is not None
        pairs = zip(map(decode_shape, self.body.shapes), self.body.shapes.values(), strict=True)
        return [(shape, decode_use(use)) for shape, use in pairs if not wanted or wanted(shape)]

    def tail_lengths(self) -> tuple[set[int], set[int]]:
        """How many numbers end the lines without addresses, and those that list theirs."""
        assert self.body is not None
        shapes = list(map(decode_shape, self.body.shapes))
        plain = {shape.numbers for shape in shapes if shape.mode == "none"}
        return plain, {shape.numbers for shape in shapes if shape.lists_addresses}

    def cache_key(self) -> Hashable | None:
        """Return the kernel's container, header and shapes, or None if it is incomplete or has
        an anomaly. The key leaves out the file's name and every count."""
        body, text = self.body, self.text
        if body is None or body.marks or body.ends_in_block or body.unfinished_warps:
            return None
        if self.damage or text.flaw or body.blocks != self.header.blocks:
            return None
        if self.row is not None and not self.agrees_with_row():
            return None
        suffix, header = self.name.rpartition(".")[2], self.header
        return suffix, text.container, header.launch_text, header.layout, *body.shapes

    def agrees_with_row(self) -> bool:
        """Whether all the lines that the tracer counted are here. It counts an LDGSTS twice."""
        if self.row is None or self.body is None:
            return False
        lines = self.body.warp_instructions
        if self.row.agrees(lines):
            return True
        pairs = self.shapes(lambda shape: shape.base == "LDGSTS")
        return self.row.agrees(lines + sum(use.lines for _, use in pairs))

    def instructions(
        self, warp: Warp, containing: bytes = b"", from_line: int = 0
    ) -> Iterator[Instruction]:
        """The warp's instruction lines, or only those with some text in them."""
        layout = self.header.layout
        assert layout is not None
        line = warp.count_line + 1
        for offset, piece in self.text.line_chunks(warp.start, warp.end):
            if line < from_line and (after := line + piece.count(b"\n")) < from_line:
                line = after
                continue
            done = 0
            while done < len(piece) and (at := piece.find(containing, done)) >= 0:
                start = max(piece.rfind(b"\n", done, at) + 1, done)
                line += piece.count(b"\n", done, start)
                done = piece.find(b"\n", at) + 1 or len(piece)
                text = piece[start:done]
                if line >= from_line and text.lstrip()[:1] not in b"#":
                    yield Instruction(
                        text, warp.place_of(line, offset + start), offset + start, layout
                    )
                line += text.endswith(b"\n")
            line += piece.count(b"\n", done)
