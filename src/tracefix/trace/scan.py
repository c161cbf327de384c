"""One pass of the compiled scanner over a grouped kernel, or over part of one."""

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tracefix.trace import _scanner
from tracefix.trace.header import Header, Layout
from tracefix.trace.interning import each_warp
from tracefix.trace.summaries import Body, Warp, decode_body

# The values of `ScanPath` in layout.h. It falls back to the portable path where it must.
PARSE_EVERY_LINE, PORTABLE, VECTOR = range(3)
SCANNER_PATH = VECTOR


class ScanResult(NamedTuple):
    """What the end of a scan gives."""

    # The warps that ended with the text.
    last_batch: _scanner.WarpBatch
    body: Body

    @property
    def last_warps(self) -> list[Warp]:
        """The summaries of `last_batch`."""
        return list(each_warp([self.last_batch]))


class Scan:
    """Scans text that starts outside any thread block."""

    def __init__(
        self, header: Header, layout: Layout, line: int, offset: int, every_warp: bool
    ) -> None:
        """`line` and `offset` are those of the first byte. Without `every_warp`, the scan gives
        only the unusual warps."""
        code_hash = zlib.crc32(header.name.encode(errors="replace"))
        self._scanner = _scanner.Scanner(
            layout, header.grid, header.threads, line, offset, every_warp, SCANNER_PATH, code_hash
        )

    def batches(self, chunks: Iterable[bytes | memoryview]) -> Iterator[_scanner.WarpBatch]:
        """Feed the chunks, and yield the warps that end in each, if there are any."""
        return filter(None, map(self._scanner.feed, chunks))

    def warps(self, chunks: Iterable[bytes | memoryview]) -> Iterator[Warp]:
        """Feed the chunks, and yield each warp as it ends."""
        return each_warp(self.batches(chunks))

    def to_end(self, chunks: Iterable[bytes | memoryview]) -> Iterator[Warp]:
        """Yield the warps of a text that runs to the end of the kernel, without its totals."""
        yield from self.warps(chunks)
        yield from self.finish().last_warps

    def finish(self, more_blocks: bool = False) -> ScanResult:
        """End the scan. `more_blocks` says that a `#BEGIN_TB` follows, in another part."""
        return decode_result(self._scanner.finish(more_blocks))


def decode_result(result: "_scanner._ScanResult") -> ScanResult:
    """Return the result for a tuple from the scanner."""
    last_batch, totals, anomalies, shapes, pcs = result
    return ScanResult(last_batch, decode_body(totals, anomalies, shapes, pcs))
