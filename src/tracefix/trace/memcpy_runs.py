"""Consecutive memcpys of a kernel list, kept as text, since a list may have millions."""

from collections.abc import Iterator
from itertools import count, repeat
from typing import NamedTuple

from tracefix.trace.patterns import lazy_pattern

# Valid lines, spelt as the tracer spells them. A run is limited, so that reading one takes little
# memory.
_RUN = lazy_pattern(rb"(?m)^(?:MemcpyHtoD,0x[0-9a-f]{1,16}+,[0-9]{1,20}+\r?\n){1,4096}+")


class MemcpyRun(NamedTuple):
    """Valid memcpy lines: `data[start:end]` of a list's content."""

    data: bytes
    start: int
    end: int
    # The number of the first line, and how many there are.
    first_line: int
    lines: int

    def texts(self) -> Iterator[tuple[int, str]]:
        """Return the number and the text of each line."""
        return enumerate(self.data[self.start : self.end].decode().splitlines(), self.first_line)

    def memcpys(self) -> Iterator[tuple[int, int, int]]:
        """Return the number, the address and the size of each line."""
        fields = self.data[self.start : self.end].replace(b"\n", b",").split(b",")
        addresses, sizes = map(int, fields[1::3], repeat(16)), map(int, fields[2::3])
        return zip(count(self.first_line), addresses, sizes)


def runs_and_lines(data: bytes) -> Iterator[MemcpyRun | tuple[int, bytes]]:
    """Yield a list's content in order: each run, and each other line with its number."""
    done, line = 0, 1
    for match in _RUN.finditer(data):
        start, end = match.span()
        others = data[done:start].splitlines()
        yield from enumerate(others, line)
        run = MemcpyRun(data, start, end, line + len(others), data.count(b"\n", start, end))
        yield run
        done, line = end, run.first_line + run.lines
    yield from enumerate(data[done:].splitlines(), line)
