"""A raw kernel: telling whether it is whole, and grouping it in bounded memory."""

from collections.abc import Iterator
from typing import NamedTuple

import xxhash

from tracefix.trace import _scanner, limits, text
from tracefix.trace.header import BOM
from tracefix.trace.kernel import OnChunk, Source
from tracefix.trace.summaries import Place, require_same

_SHORT_PREFIX, _LONG_PREFIX, _CORE_COLUMNS = 4, 11, 2


class Survey(NamedTuple):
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


require_same("Survey", Survey._fields, _scanner.RAW_TOTALS_FIELDS)


class RawKernel(Source):
    """`survey` is None until `read` has run, and where the header is unusable."""

    survey: Survey | None = None
    _grouper: _scanner.Grouper | None = None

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
        return _LONG_PREFIX if layout.hopper else _SHORT_PREFIX, 0

    @property
    def has_core_columns(self) -> bool:
        """Whether each line says on which core it ran, which the grouped text leaves out."""
        return self._columns[1] > 0

    def read(self, memory: int = 0, spill_fd: int = -1, on_chunk: OnChunk | None = None) -> None:
        """Survey the lines. With `memory`, also sort them for `grouped`, spilling beyond it."""
        if self.is_readable:
            self._feed(memory, spill_fd, (), on_chunk)

    def drop_orphan_waits(self, memory: int, spill_fd: int) -> None:
        """Sort again without the waits that nothing in this kernel can end, as 2.0 does."""
        assert self.survey is not None
        self._feed(memory, spill_fd, tuple(self.survey.orphans), None)

    def _feed(
        self, memory: int, spill_fd: int, dropped: tuple[int, ...], on_chunk: OnChunk | None
    ) -> None:
        header, (prefix, core) = self.header, self._columns
        assert header.layout is not None
        self._grouper = _scanner.Grouper(
            header.layout._replace(id_columns=0),
            header.grid,
            header.threads,
            header.text.count(b"\n") + 1,
            prefix == _LONG_PREFIX,
            core,
            header.prefix_columns > 0,
            memory,
            spill_fd,
            dropped,
        )
        offset = 0
        for chunk in self._body_chunks():
            self._grouper.feed(chunk)
            if on_chunk:
                offset += len(chunk)
                on_chunk(self.text.stored_position(offset))
        survey = Survey._make(self._grouper.survey())
        header_digest = xxhash.xxh3_64_intdigest(header.text)
        self.survey = survey._replace(lines_digest=survey.lines_digest ^ header_digest)

    def grouped(self) -> Iterator[bytes]:
        """The grouped text of every whole line, once."""
        grouper, self._grouper = self._grouper, None
        assert grouper is not None
        # Before 2.0 upstream copies one empty line more than the raw file has.
        blank_lines = max(self.header.blank_lines, 0) + (self._columns[0] == _SHORT_PREFIX)
        yield self.header.text.removeprefix(BOM).replace(b"\r\n", b"\n") + b"\n" * blank_lines
        buffer = bytearray(text.CHUNK)
        while size := grouper.readinto(buffer):
            yield bytes(memoryview(buffer)[:size])

    def why_cut(self) -> tuple[str, Place] | None:
        """The first sign that the tracer did not finish this file."""
        if self.damage:
            return (str(self.damage), Place()) if self.damage.cut else None
        if self.header.is_cut:
            return "it ends inside its header" if self.head else "it is empty", Place()
        if self.survey is None:
            return None
        if self.survey.ends_inside_line:
            return "it ends inside a line", Place(self.survey.end_line)
        why = self._why_lines_are_missing(self.survey)
        return (why, Place(self.survey.end_line - 1)) if why else None

    def _why_lines_are_missing(self, survey: Survey) -> str | None:
        row, lines = self.row, survey.lines + survey.misplaced
        assert self.header.layout is not None
        if not lines:
            return "it has a header and nothing else"
        if row and row.agrees(lines):
            return None  # unfinished warps then come from a window, such as INSTR_END
        # The 2.0 tracer counts spin-loop lines that it does not write.
        if row and (lost := row.lines_lost(lines)) and not self.header.layout.hopper:
            return f"it has {lost:,} lines fewer than the tracer's statistics row"
        # Misplaced lines explain unfinished warps well enough.
        if survey.misplaced or survey.finished_warps == self.warps:
            return None
        unfinished = survey.started_warps - survey.finished_warps
        absent = self.warps - survey.started_warps
        return f"of its {self.warps:,} warps {unfinished:,} are unfinished and {absent:,} absent"
