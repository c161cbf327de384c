"""The guilty line of a finding and its neighbours, fetched only for the findings that are shown."""

from collections import deque
from contextlib import suppress

from tracefix.findings import Finding
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, complete_lines
from tracefix.trace.files import as_text

_BEFORE, _AFTER = 1, 2
_WINDOW = 4096
_LONGEST = 400


def excerpt(finding: Finding) -> list[tuple[int, str]]:
    """Numbered lines. None at all if the file cannot give them."""
    if finding.line is None:
        return []
    lines: list[tuple[int, bytes]] = []
    with suppress(OSError, CorruptContainerError), open_stream(finding.path) as text:
        lines = (
            _from_start(text, finding.line)
            if finding.offset is None
            else _near(text, finding.line, finding.offset)
        )
    wanted = range(finding.line - _BEFORE, finding.line + _AFTER + 1)
    return [
        (number, as_text(line[:_LONGEST]).rstrip(" \n"))
        for number, line in lines
        if number in wanted and (line.strip() or number == finding.line)
    ]


def _near(text: ByteStream, line: int, offset: int) -> list[tuple[int, bytes]]:
    """`offset` is anywhere in the line."""
    start = max(offset - _WINDOW, 0)
    data = b"".join(text.read(start, offset + _WINDOW))
    first = line - data.count(b"\n", 0, offset - start)
    return list(enumerate(data.split(b"\n"), first))[bool(start) and first < line :]


def _from_start(text: ByteStream, line: int) -> list[tuple[int, bytes]]:
    kept: deque[tuple[int, bytes]] = deque(maxlen=_BEFORE + 1 + _AFTER)
    number = 1
    for piece in complete_lines(text.chunks()):
        count = piece.count(b"\n")
        if number + count >= line - _BEFORE:
            numbered = enumerate(piece.removesuffix(b"\n").split(b"\n"), number)
            kept.extend(item for item in numbered if item[0] <= line + _AFTER)
        if (number := number + count) > line + _AFTER:
            break
    return list(kept)
