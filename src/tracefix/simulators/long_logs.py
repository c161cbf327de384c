"""Reducing a log of gigabytes to the parts that can explain a failure."""

from collections import deque
from collections.abc import Iterable

from tracefix.trace.containers.stream import complete_lines

# The start and the end are kept in full. Between them, only lines with these words are kept.
_KEPT_END_BYTES = 256 << 10
_PROGRESS_WORDS = (b"Processing kernel ", b"launching kernel ")
_ERROR_WORDS = (b"Assertion", b"ERROR", b"rror:", b"FATAL", b" fault", b"what()", b"nsupported")
_MAX_ERROR_LINES = 400
_MAX_LINE_BYTES = 4096


def condensed(chunks: Iterable[bytes]) -> bytes:
    """Return the start and the end of a log, with the last errors and launches between them."""
    head = tail = b""
    error_lines: deque[bytes] = deque(maxlen=_MAX_ERROR_LINES)
    progress: dict[bytes, bytes] = {}
    for piece in complete_lines(chunks):
        tail += piece
        if len(tail) > 2 * _KEPT_END_BYTES:
            end_of_middle = _line_start(tail, len(tail) - _KEPT_END_BYTES)
            head = head or tail[: _line_start(tail, _KEPT_END_BYTES)]
            error_lines.extend(
                filter(None, (_last_line(tail, word, end_of_middle) for word in _ERROR_WORDS))
            )
            for word in _PROGRESS_WORDS:
                progress[word] = _last_line(tail, word, end_of_middle) or progress.get(word, b"")
            tail = tail[end_of_middle:]
    return b"".join([head, *error_lines, *progress.values(), tail])


def _line_start(text: bytes, at: int) -> int:
    """Return where the line around a byte starts, or the byte itself in a very long line."""
    return text.rfind(b"\n", max(at - _MAX_LINE_BYTES, 0), at) + 1 or at


def _last_line(text: bytes, word: bytes, end: int) -> bytes:
    at = text.rfind(word, 0, end)
    if at < 0:
        return b""
    start = _line_start(text, at)
    return text[start : at + _MAX_LINE_BYTES].partition(b"\n")[0] + b"\n"
