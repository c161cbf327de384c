"""Cutting a log of gigabytes down to what can tell of a failure."""

from collections import deque
from collections.abc import Iterable

from tracefix.trace.containers.stream import complete_lines

# The two ends are kept whole. From between them come the last lines with these words.
_END = 256 << 10
_PROGRESS = (b"Processing kernel ", b"launching kernel ")
_TROUBLE = (b"Assertion", b"ERROR", b"rror:", b"FATAL", b" fault", b"what()", b"nsupported")
_LINES_KEPT = 400
_MAX_LINE_BYTES = 4096


def condensed(chunks: Iterable[bytes]) -> bytes:
    head = tail = b""
    trouble: deque[bytes] = deque(maxlen=_LINES_KEPT)
    progress: dict[bytes, bytes] = {}
    for piece in complete_lines(chunks):
        tail += piece
        if len(tail) > 2 * _END:
            cut = _line_start(tail, len(tail) - _END)
            head = head or tail[: _line_start(tail, _END)]
            trouble.extend(filter(None, (_last_line(tail, word, cut) for word in _TROUBLE)))
            for word in _PROGRESS:
                progress[word] = _last_line(tail, word, cut) or progress.get(word, b"")
            tail = tail[cut:]
    return b"".join([head, *trouble, *progress.values(), tail])


def _line_start(text: bytes, at: int) -> int:
    """Of the line around that byte, or the byte itself in a line too long to matter."""
    return text.rfind(b"\n", max(at - _MAX_LINE_BYTES, 0), at) + 1 or at


def _last_line(text: bytes, word: bytes, end: int) -> bytes:
    at = text.rfind(word, 0, end)
    if at < 0:
        return b""
    start = _line_start(text, at)
    return text[start : at + _MAX_LINE_BYTES].partition(b"\n")[0] + b"\n"
