"""A grouped kernel, read warp by warp through the scanner."""

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from xxhash import xxh3_128_digest

from tracefix.trace._scanner import WarpBatch
from tracefix.trace.containers.stream import OnChunk, complete_lines
from tracefix.trace.header import Layout
from tracefix.trace.instruction import Instruction
from tracefix.trace.interning import each_warp
from tracefix.trace.scan import Scan
from tracefix.trace.summaries import Body, Shape, ShapeUse, Warp, decode_shape, decode_use
from tracefix.trace.trace_file import TraceFile

_MAX_REMEMBERED_WARPS = 10_000
_USUAL_ANOMALIES = {"cluster"}


class LineSpan(NamedTuple):
    """Consecutive lines of a kernel: the number of the first, and their range of text."""

    first_line: int
    start: int
    end: int


class Kernel(TraceFile):
    """A grouped kernel with a usable header.

    Plug-ins may use `name`, `header`, `warps`, `instructions` and `shapes`.
    """

    _body: Body | None = None
    # The unusual warps of an earlier scan, if they were few. A repair then need not scan again.
    _unusual_warps: list[WarpBatch] | None = None

    @property
    def layout(self) -> Layout:
        """The layout of the instruction lines."""
        assert self.header.layout is not None
        return self.header.layout

    @property
    def body(self) -> Body:
        """The totals of a complete scan. The kernel is scanned now if it has not been."""
        if self._body is None:
            for _ in self.unusual_warps():
                pass
        assert self._body is not None
        return self._body

    @body.setter
    def body(self, merged: Body) -> None:
        """Take the totals of a whole scan, or of parts that other processes have scanned."""
        merged.set_trailing_text_apart(self.header.blocks)
        self._body = merged

    def warps(self, every: bool = True, on_chunk: OnChunk | None = None) -> Iterator[Warp]:
        """Scan the kernel, and yield a summary of each warp, in file order.

        Without `every`, only the warps that are `unusual` are yielded. `on_chunk` is called with
        the position in the file as the scan goes on.
        """
        return each_warp(self._scan(True, on_chunk) if every else self.unusual_warps(on_chunk))

    def unusual_warps(self, on_chunk: OnChunk | None = None) -> Iterator[WarpBatch]:
        """Yield the same warps as `warps(every=False)`, in batches that are not yet decoded."""
        if self._unusual_warps is not None:
            yield from self._unusual_warps
            return
        batches, warps = [], 0
        for batch in self._scan(False, on_chunk):
            warps += len(batch)
            if warps <= _MAX_REMEMBERED_WARPS:
                batches.append(batch)
            yield batch
        if warps <= _MAX_REMEMBERED_WARPS:
            self._unusual_warps = batches

    @property
    def remembers_unusual_warps(self) -> bool:
        """Whether `unusual_warps` can answer from an earlier scan, without reading the file."""
        return self._unusual_warps is not None

    def _scan(self, every_warp: bool, on_chunk: OnChunk | None) -> Iterator[WarpBatch]:
        header = self.header
        scan = Scan(header, self.layout, header.body_line, len(header.text), every_warp)
        yield from scan.batches(self._body_chunks(on_chunk))
        result = scan.finish()
        if result.last_batch:
            yield result.last_batch
        self.body = result.body

    def body_lines(self) -> Iterator[bytes]:
        """Return the text after the header, up to any corruption, in pieces of complete lines."""
        return complete_lines(map(bytes, self._body_chunks(None)))

    def shapes(
        self, wanted: Callable[[Shape], object] | None = None
    ) -> list[tuple[Shape, ShapeUse]]:
        """Return each distinct shape with its counts and first place, in order of appearance.

        With `wanted`, only the shapes for which it returns true are included.
        """
        packed = self.body.shapes
        pairs = zip(map(decode_shape, packed), packed.values(), strict=True)
        return [(shape, decode_use(use)) for shape, use in pairs if not wanted or wanted(shape)]

    def uses_of(self, base: str) -> list[ShapeUse]:
        """Return the counts of the shapes with this base opcode. It is faster than `shapes`."""
        packed = self.body.shapes
        is_wanted = map(base.__eq__, map(_base_of, packed))
        return list(map(decode_use, compress(packed.values(), is_wanted)))

    def base_opcodes(self) -> frozenset[str]:
        """Return the kernel's opcodes, without their modifiers."""
        return frozenset(map(_base_of, self.body.shapes))

    def cache_key(self) -> Hashable | None:
        """Return a key that is equal for kernels with the same container, header and shapes.

        It leaves out the file's name and every count. The result is None if the kernel is
        incomplete, or has any anomaly but the `cluster` lines of release 2.0.
        """
        body, text, header = self.body, self.text, self.header
        if (
            body.ends_in_block
            or body.unfinished_warps
            or not _USUAL_ANOMALIES.issuperset(body.anomalies)
        ):
            return None
        if text.error or text.container_warning or text.trailing_bytes:
            return None
        if body.blocks != header.blocks:
            return None
        if self.row is not None and not self.agrees_with_row():
            return None
        suffix = self.name.rpartition(".")[2]
        digest = xxh3_128_digest(header.launch_text + body.packed_shapes[0])
        return suffix, text.container, header.layout, digest, *body.anomalies

    def agrees_with_row(self) -> bool:
        """Return whether the kernel has all the lines that its statistics row counts."""
        if self.row is None:
            return False
        lines = self.body.valid_lines
        if self.row.agrees(lines):
            return True
        # The tracer writes and counts two lines for an LDGSTS, and grouping drops one.
        dropped = sum(use.lines for use in self.uses_of("LDGSTS"))
        return self.row.agrees(lines + dropped)

    def instructions(
        self, warp: Warp, containing: bytes = b"", from_line: int = 0
    ) -> Iterator[Instruction]:
        """Yield the instruction lines of a warp.

        `containing` skips the lines without that text, which is much faster than parsing them.
        `from_line` skips the lines before that line of the file.
        """
        span = LineSpan(warp.count_line + 1, warp.start, warp.end)
        return self.instructions_in(warp, span, containing, from_line)

    def instructions_in(
        self, warp: Warp, span: LineSpan, containing: bytes = b"", from_line: int = 0
    ) -> Iterator[Instruction]:
        """Yield the instruction lines in part of a warp. See `instructions`."""
        line = span.first_line
        for offset, piece in self.text.line_chunks(span.start, span.end):
            if line < from_line:
                line_after_piece = line + piece.count(b"\n")
                if line_after_piece < from_line:
                    line = line_after_piece
                    continue
            # `line` is the number of the line that starts at `piece[done]`.
            done = 0
            while done < len(piece) and (at := piece.find(containing, done)) >= 0:
                start = max(piece.rfind(b"\n", done, at) + 1, done)
                line += piece.count(b"\n", done, start)
                newline = piece.find(b"\n", at)
                done = newline + 1 if newline >= 0 else len(piece)
                text = piece[start:done]
                is_blank_or_comment = text.lstrip()[:1] in (b"", b"#")
                if line >= from_line and not is_blank_or_comment:
                    place = warp.place_of(line, offset + start)
                    yield Instruction(text, place, offset + start, self.layout)
                line += text.count(b"\n")
            line += piece.count(b"\n", done)


@lru_cache(maxsize=1 << 15)
def _base_of(shape_key: bytes) -> str:
    return decode_shape(shape_key).base
