"""A raw kernel: telling whether it is whole, and grouping it in bounded memory."""

from collections.abc import Iterator
from typing import NamedTuple

import xxhash

from tracefix.trace import _scanner, limits
from tracefix.trace.containers import stream
from tracefix.trace.containers.stream import OnChunk
from tracefix.trace.header import BOM
from tracefix.trace.summaries import Place
from tracefix.trace.trace_file import TraceFile, Truncation

_SHORT_PREFIX, _LONG_PREFIX, _CORE_COLUMNS = 4, 11, 2


class RawTotals(NamedTuple):
    end_line: int
    lines: int
    started_warps: int
    finished_warps: int
    ends_inside_line: bool
    # Each as a count and the first line.
    unreadable: tuple[int, int]
    out_of_range: tuple[int, int]
    # The mbarriers that are waited for and never arrived at.
    orphans: list[int]
    # A digest of the header and the lines, which does not depend on the lines' order.
    lines_digest: int
    # The lines that grouping or a repair may drop, such as those after a warp's last EXIT.
    optional_lines: int
    # The lines after the header that start with #.
    comments: int

    @property
    def misplaced(self) -> int:
        """The lines that belong to no warp."""
        return self.unreadable[0] + self.out_of_range[0]


class RawKernel(TraceFile):
    """A kernel as the tracer writes it, with the lines of its warps interleaved."""

    is_raw = True
    _totals: RawTotals | None = None
    _grouper: _scanner.Grouper | None = None

    @property
    def totals(self) -> RawTotals | None:
        """The totals of a complete read, which is made now if need be. None if the header is
        unusable."""
        self.scan()
        return self._totals

    @property
    def warps(self) -> int:
        return self.header.blocks * self.header.warps_per_block

    @property
    def is_readable(self) -> bool:
        return self.header.layout is not None and self.warps <= limits.RAW_WARPS

    @property
    def _columns(self) -> tuple[int, int]:
        """The id columns and the core columns. No header key tells of either."""
        layout, seen = self.header.layout, self.header.columns_seen
        assert layout is not None
        for prefix in (_SHORT_PREFIX, _LONG_PREFIX):
            for core in (0, _CORE_COLUMNS):
                if seen == prefix + core + layout.lineinfo:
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
        """Read the lines and sort them for `grouped`. What exceeds `memory` goes to the spill."""
        if self.is_readable:
            self._feed(memory, spill_fd, (), on_chunk)

    def drop_orphan_waits(self, memory: int, spill_fd: int) -> None:
        """Sort again without the waits that nothing in this kernel can end, as 2.0 does."""
        assert self.totals is not None
        self._feed(memory, spill_fd, tuple(self.totals.orphans), None)

    def _feed(
        self, memory: int, spill_fd: int, dropped: tuple[int, ...], on_chunk: OnChunk | None
    ) -> None:
        header, (prefix, core) = self.header, self._columns
        assert header.layout is not None
        self._grouper = _scanner.Grouper(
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
        for chunk in self._body_chunks(on_chunk):
            self._grouper.feed(chunk)
        totals = RawTotals._make(self._grouper.survey())
        header_digest = xxhash.xxh3_64_intdigest(header.text)
        self._totals = totals._replace(lines_digest=totals.lines_digest ^ header_digest)

    def grouped(self) -> Iterator[bytes]:
        """The grouped text of every whole line, once."""
        grouper, self._grouper = self._grouper, None
        assert grouper is not None
        # Before 2.0 upstream copies one empty line more than the raw file has.
        blank_lines = max(self.header.blank_lines, 0) + (self._columns[0] == _SHORT_PREFIX)
        yield self.header.text.removeprefix(BOM).replace(b"\r\n", b"\n") + b"\n" * blank_lines
        buffer = bytearray(stream.CHUNK)
        while size := grouper.readinto(buffer):
            yield bytes(memoryview(buffer)[:size])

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
        row, lines = self.row, totals.lines + totals.misplaced
        if not lines:
            return "it has a header and nothing else"
        if row and row.agrees(lines):
            return None  # unfinished warps then come from a window, such as INSTR_END
        # The 2.0 tracer counts spin-loop lines that it does not write.
        if row and (lost := row.lines_lost(lines)) and not self.header.tracer.counts_dropped_lines:
            return f"it has {lost:,} lines fewer than the tracer's statistics row"
        # Misplaced lines explain unfinished warps well enough.
        if totals.misplaced or totals.finished_warps == self.warps:
            return None
        unfinished = totals.started_warps - totals.finished_warps
        absent = self.warps - totals.started_warps
        return f"of its {self.warps:,} warps {unfinished:,} are unfinished and {absent:,} absent"
