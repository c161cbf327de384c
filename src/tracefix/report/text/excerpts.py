"""Reading the faulty line of a finding and its neighbours, only for the findings that are shown."""

from collections import deque

from tracefix.findings import Finding
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, complete_lines
from tracefix.trace.files import as_text

_LINES_BEFORE = 1
_LINES_AFTER = 2
# How much is read on each side of a known offset.
_WINDOW_BYTES = 4096
_MAX_LINE_BYTES = 400


def read_excerpt(finding: Finding) -> list[tuple[int, str]]:
    """Return the finding's line and its neighbours that are not blank, each with its number.

    The list is empty if the finding has no line, or if the file cannot be read.
    """
    if finding.line is None:
        return []
    try:
        with open_stream(finding.path) as stream:
            if finding.offset is None:
                lines = _read_from_start(stream, finding.line)
            else:
                lines = _read_near_offset(stream, finding.line, finding.offset)
    except (OSError, CorruptContainerError):
        return []
    wanted = range(finding.line - _LINES_BEFORE, finding.line + _LINES_AFTER + 1)
    return [
        (number, as_text(line[:_MAX_LINE_BYTES]).rstrip(" \n"))
        for number, line in lines
        if number in wanted and (line.strip() or number == finding.line)
    ]


def _read_near_offset(stream: ByteStream, line: int, offset: int) -> list[tuple[int, bytes]]:
    """Return the numbered lines around `offset`, which may be anywhere in line number `line`."""
    start = max(offset - _WINDOW_BYTES, 0)
    data = b"".join(stream.read(start, offset + _WINDOW_BYTES))
    first_number = line - data.count(b"\n", 0, offset - start)
    lines = list(enumerate(data.split(b"\n"), first_number))
    # The window may begin in the middle of a line, which is kept only if it is the faulty one.
    if start > 0 and first_number < line:
        return lines[1:]
    return lines


def _read_from_start(stream: ByteStream, line: int) -> list[tuple[int, bytes]]:
    """Return the numbered lines around line number `line`, by counting from the first."""
    last_wanted = line + _LINES_AFTER
    kept: deque[tuple[int, bytes]] = deque(maxlen=_LINES_BEFORE + 1 + _LINES_AFTER)
    first_number = 1
    for chunk in complete_lines(stream.chunks()):
        next_number = first_number + chunk.count(b"\n")
        if next_number >= line - _LINES_BEFORE:
            numbered = enumerate(chunk.removesuffix(b"\n").split(b"\n"), first_number)
            kept.extend((number, text) for number, text in numbered if number <= last_wanted)
        if next_number > last_wanted:
            break
        first_number = next_number
    return list(kept)
