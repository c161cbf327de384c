"""One pass of the compiled scanner over a grouped kernel, or over part of one."""

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tracefix.trace import _scanner
from tracefix.trace.header import Header, Layout
from tracefix.trace.summaries import Body, Warp, decode_body, decode_warp

# The values of `ScanPath` in layout.h. It falls back to the portable path where it must.
PARSE_EVERY_LINE, PORTABLE, VECTOR = range(3)
SCANNER_PATH = VECTOR


class ScanResult(NamedTuple):
    """What the end of a scan gives."""

    # The warps that ended with the text.
    last_warps: list[Warp]
    body: Body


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

    def warps(self, chunks: Iterable[bytes | memoryview]) -> Iterator[Warp]:
        """Feed the chunks, and yield each warp as it ends."""
        for chunk in chunks:
            yield from map(decode_warp, self._scanner.feed(chunk))

    def to_end(self, chunks: Iterable[bytes | memoryview]) -> Iterator[Warp]:
        """Yield the warps of a text that runs to the end of the kernel, without its totals."""
        yield from self.warps(chunks)
        yield from self.finish().last_warps

    def finish(self, more_blocks: bool = False) -> ScanResult:
        """End the scan. `more_blocks` says that a `#BEGIN_TB` follows, in another part."""
        return decode_result(self._scanner.finish(more_blocks))


def decode_result(result: "_scanner._ScanResult") -> ScanResult:
    """Return the result for a tuple from the scanner."""
    last_warps, totals, anomalies, shapes, pcs = result
    body = decode_body(totals, anomalies, shapes, pcs)
    return ScanResult(list(map(decode_warp, last_warps)), body)
