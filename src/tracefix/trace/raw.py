"""A raw kernel: finding out whether it is complete, and grouping it in bounded memory."""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import xxhash

from tracefix.trace import _scanner, limits
from tracefix.trace.containers import stream
from tracefix.trace.containers.stream import OnChunk
from tracefix.trace.files import BOM
from tracefix.trace.header import CORE_COLUMNS
from tracefix.trace.summaries import Place, require_same
from tracefix.trace.trace_file import TraceFile, Truncation
from tracefix.trace.tracers import tracer_of

# Each raw line starts with its thread block's x, y and z and its warp's number. The tracer of
# release 2.0 adds seven cluster columns.
_SHORT_PREFIX = 4
_LONG_PREFIX = 11
# No thread block is written before this much text is read. By then it usually shows whether the
# tracer writes lines after an EXIT, and whether there are orphan waits.
MIN_STREAMED_BYTES = 4 * limits.MIB


class LateLineError(Exception):
    """A thread block got another line after it had finished, and its text had been yielded."""


class RawTotals(NamedTuple):
    """What one pass over a raw kernel's lines finds."""

    # The number of the line after the last complete one.
    end_line: int
    # The instruction lines that belong to a warp.
    lines: int
    # The warps that have a line, and those that have run to their end.
    started_warps: int
    finished_warps: int
    # Whether the last line has no newline.
    ends_inside_line: bool
    # The lines whose ids cannot be parsed, and those whose ids are outside the grid or the thread
    # block. Each is a count and the number of the first such line.
    unreadable: tuple[int, int]
    out_of_range: tuple[int, int]
    # The addresses of the mbarriers that some warp waits on and none arrives at.
    orphans: list[int]
    # A digest of the header and the lines, which does not depend on the lines' order.
    lines_digest: int
    # The lines that grouping or a repair may drop, such as those after a warp's last EXIT.
    optional_lines: int
    # The lines after the header that start with #.
    comments: int

    @property
    def misplaced(self) -> int:
        """The number of lines that belong to no warp."""
        return self.unreadable[0] + self.out_of_range[0]


require_same("RawTotals", RawTotals._fields, _scanner.RAW_TOTALS_FIELDS)


class _Output:
    """Cuts grouped text into chunks of one size, however it arrives.

    A compressed file's bytes depend on that, and must be the same whether or not it was streamed.
    """

    def __init__(self) -> None:
        self._buffer, self._used = memoryview(bytearray(stream.CHUNK)), 0

    def full_chunks(self, read_into: Callable[[memoryview], int]) -> Iterator[bytes]:
        """Yield chunks until `read_into` does not fill one, and keep what it gave of that."""
        while True:
            self._used += read_into(self._buffer[self._used :])
            if self._used < len(self._buffer):
                return
            self._used = 0
            yield bytes(self._buffer)

    def all_chunks(self, read_into: Callable[[memoryview], int]) -> Iterator[bytes]:
        """Yield the rest of the text."""
        yield from self.full_chunks(read_into)
        if self._used:
            yield bytes(self._buffer[: self._used])


class RawKernel(TraceFile):
    """A kernel as the tracer writes it, with the lines of its warps interleaved."""

    is_raw = True
    _totals: RawTotals | None = None
    _grouper: _scanner.Grouper | None = None

    @property
    def totals(self) -> RawTotals | None:
        """The totals of all lines, or None unless `is_readable`. The first use reads the file."""
        self.scan()
        return self._totals

    @property
    def warps(self) -> int:
        """The number of warps that the header declares."""
        return self.header.blocks * self.header.warps_per_block

    @property
    def is_readable(self) -> bool:
        """Whether the header is valid enough for the lines to be read."""
        return self.header.layout is not None and self.warps <= limits.RAW_WARPS

    @property
    def _columns(self) -> tuple[int, int]:
        """The numbers of id columns and core columns in each line. No header key gives either."""
        layout, seen = self.header.layout, self.header.columns_seen
        assert layout is not None
        lineinfo_columns = 1 if layout.lineinfo else 0
        for prefix in (_SHORT_PREFIX, _LONG_PREFIX):
            for core in (0, CORE_COLUMNS):
                if seen == prefix + core + lineinfo_columns:
                    return prefix, core
        return _LONG_PREFIX if self.header.tracer.has_clusters else _SHORT_PREFIX, 0

    @property
    def has_core_columns(self) -> bool:
        """Whether each line says on which core it ran, which the grouped text leaves out."""
        return self._columns[1] > 0

    def scan(self, on_chunk: OnChunk | None = None) -> None:
        """Read the lines to get `totals`, unless that has been done."""
        if self._totals is None and self.is_readable:
            self._feed(0, -1, (), on_chunk)

    def sort(self, memory: int, spill_fd: int, on_chunk: OnChunk | None = None) -> None:
        """Read the lines and sort them for `grouped`.

        At most `memory` bytes are held. The rest goes to the temporary file `spill_fd`.
        """
        if self.is_readable:
            self._feed(memory, spill_fd, (), on_chunk)

    def sort_or_stream(
        self, memory: int, spill_fd: int, on_chunk: OnChunk | None = None
    ) -> Generator[bytes, None, None] | None:
        """Do as `sort` and return None, unless thread blocks finish before memory is full.

        Then stop reading, and return the same chunks as `grouped` would. They read the rest of the
        file as they go, and come as soon as their blocks are finished, so little is held or
        spilled. If that proves too soon, they raise LateLineError, and only `sort` can help.
        """
        if not self.is_readable:
            return None
        grouper, chunks, fed = self._start(memory, spill_fd, ()), self._body_chunks(on_chunk), 0
        for chunk in chunks:
            grouper.feed(chunk)
            fed += len(chunk)
            if fed >= MIN_STREAMED_BYTES and grouper.has_finished_block():
                if RawTotals._make(grouper.totals()).orphans:
                    break  # The text would be written in vain. See `drop_orphan_waits`.
                return self._streamed(grouper, chunks)
        self._feed_to_end(grouper, chunks)
        return None

    def _streamed(
        self, grouper: _scanner.Grouper, chunks: Iterator[bytes | memoryview]
    ) -> Generator[bytes, None, None]:
        yield self._grouped_header()
        output = _Output()
        for chunk in chunks:
            grouper.feed(chunk)
            if grouper.has_late_line():
                raise LateLineError
            yield from output.full_chunks(grouper.read_finished_into)
        self._take_totals(grouper)
        yield from output.all_chunks(grouper.readinto)

    def drop_orphan_waits(self, memory: int, spill_fd: int) -> None:
        """Sort again without the waits on `totals.orphans`, as the 2.0 post-processor does."""
        assert self.totals is not None
        self._feed(memory, spill_fd, tuple(self.totals.orphans), None)

    def _feed(
        self, memory: int, spill_fd: int, dropped: tuple[int, ...], on_chunk: OnChunk | None
    ) -> None:
        self._feed_to_end(self._start(memory, spill_fd, dropped), self._body_chunks(on_chunk))

    def _start(self, memory: int, spill_fd: int, dropped: tuple[int, ...]) -> _scanner.Grouper:
        header, (prefix, core) = self.header, self._columns
        assert header.layout is not None
        self._grouper = None  # This frees the memory of an earlier sort.
        return _scanner.Grouper(
            header.layout._replace(id_columns=0),
            header.grid,
            header.threads,
            header.body_line,
            prefix == _LONG_PREFIX,
            core,
            header.tracer.id_columns > 0,
            memory,
            spill_fd,
            dropped,
        )

    def _feed_to_end(self, grouper: _scanner.Grouper, chunks: Iterator[bytes | memoryview]) -> None:
        for chunk in chunks:
            grouper.feed(chunk)
        self._take_totals(grouper)
        self._grouper = grouper

    def _take_totals(self, grouper: _scanner.Grouper) -> None:
        totals = RawTotals._make(grouper.totals())
        header_digest = xxhash.xxh3_64_intdigest(self.header.text)
        self._totals = totals._replace(lines_digest=totals.lines_digest ^ header_digest)

    def grouped(self) -> Iterator[bytes]:
        """Yield the grouped text of all complete lines. It can be read once after each `sort`."""
        grouper, self._grouper = self._grouper, None
        assert grouper is not None
        yield self._grouped_header()
        yield from _Output().all_chunks(grouper.readinto)

    def _grouped_header(self) -> bytes:
        """Return the header and the empty lines after it, as the post-processor writes them."""
        header = self.header
        # If the header and the lines disagree about which tracer wrote them, the lines decide.
        tracer = tracer_of(header.tracer_version, is_release_2=self._columns[0] == _LONG_PREFIX)
        blank_lines = max(header.blank_lines, 0)
        if tracer.adds_blank_line:
            blank_lines += 1
        return header.text.removeprefix(BOM).replace(b"\r\n", b"\n") + b"\n" * blank_lines

    def truncation(self) -> Truncation | None:
        """Return the first sign that the tracer did not finish this file, if there is one."""
        totals = self.totals
        if self.container_error or self.header.is_truncated or totals is None:
            return self.container_or_header_truncation()
        if totals.ends_inside_line:
            return Truncation("it ends in the middle of a line", Place(totals.end_line))
        reason = self._why_lines_are_missing(totals)
        return Truncation(reason, Place(totals.end_line - 1)) if reason else None

    def _why_lines_are_missing(self, totals: RawTotals) -> str | None:
        """Return the evidence, as a clause, that a file which ends with a newline lacks lines."""
        row, lines = self.row, totals.lines + totals.misplaced
        if not lines:
            return "it has a header but no instructions"
        if row and row.agrees(lines):
            return None  # Any unfinished warps are due to a tracer option, such as INSTR_END.
        # The 2.0 tracer counts spin-loop lines that it does not write. A row that shares its line
        # with those of a CUDA graph, and so has no `launch`, counts the graph's lines too.
        is_exact = row and row.launch and not self.header.tracer.counts_dropped_lines
        if row and is_exact and (lost := row.lines_lost(lines)):
            return f"it has {lost:,} fewer lines than the tracer's statistics file counts"
        # Misplaced lines explain unfinished warps well enough.
        if totals.misplaced or totals.finished_warps == self.warps:
            return None
        unfinished = totals.started_warps - totals.finished_warps
        absent = self.warps - totals.started_warps
        return f"of its {self.warps:,} warps, {unfinished:,} are unfinished and {absent:,} missing"
