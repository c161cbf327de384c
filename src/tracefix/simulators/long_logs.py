"""Reducing a log of gigabytes to the parts that can explain a failure."""

from collections import deque
from collections.abc import Mapping

# The start and the end are kept in full. Between them, only lines with these words are kept. None
# is shorter than 9 bytes, because the shortest word sets the speed of the portable search.
PROGRESS_WORDS = (b"Processing kernel ", b"launching kernel ")
ERROR_WORDS = (
    b"Assertion",
    b"ERROR ** ",
    b"** ERROR:",
    b"undefined instruction",
    b"Error: SYNCS",
    b"FATAL: pread",
    b"FATAL: zstd",
    b"data is corrupt",
    b"slurmstepd",
    b"Segmentation fault",
    b"Floating point exception",
    b"what():  ",
    b"nsupported",
    b"Unable to open",
    b"TRYWAIT(s)",
    b"ignore the ERROR",
)
_ERROR_WORD_SET = frozenset(ERROR_WORDS)
_HEAD_BYTES = 16 << 10
_TAIL_BYTES = 48 << 10
_MAX_ERROR_LINES = 100
_MAX_LINE_BYTES = 4096


class Condenser:
    """Keeps the start and the end of a text, and the last errors and launches between them."""

    def __init__(self) -> None:
        self._size = 0
        self._head = b""
        self._error_lines: deque[bytes] = deque(maxlen=_MAX_ERROR_LINES)
        self._progress_lines: dict[bytes, bytes] = {}
        self._tail: deque[memoryview] = deque()
        self._tail_size = 0

    def add(self, piece: bytes, start: int, end: int, last_offsets: Mapping[bytes, int]) -> None:
        """Add `piece[start:end]`. `last_offsets` says where in the piece each word last occurs."""
        text = memoryview(piece)[start:end]
        self._size += len(text)
        if len(self._head) < _HEAD_BYTES:
            self._head += text[: _HEAD_BYTES - len(self._head)]
        self._tail.append(text)
        self._tail_size += len(text)
        while self._tail_size - len(self._tail[0]) >= _HEAD_BYTES + _TAIL_BYTES:
            self._tail_size -= len(self._tail.popleft())
        for word, offset in last_offsets.items():
            if word in PROGRESS_WORDS:
                self._progress_lines[word] = _line_at(piece, offset)
            elif word in _ERROR_WORD_SET:
                self._error_lines.append(_line_at(piece, offset))

    def text(self) -> bytes:
        """Return all of a short text, or else the lines that were kept. Some may come twice."""
        tail = b"".join(self._tail)
        if self._size <= _HEAD_BYTES + _TAIL_BYTES:
            return tail
        head = self._head[: _line_start(self._head, len(self._head))]
        tail = tail[_line_start(tail, len(tail) - _TAIL_BYTES) :]
        return b"".join([head, *self._error_lines, *self._progress_lines.values(), tail])


def _line_start(text: bytes, at: int) -> int:
    """Return where the line around a byte starts, or the byte itself in a very long line."""
    earliest = max(at - _MAX_LINE_BYTES, 0)
    return text.rfind(b"\n", earliest, at) + 1 or (at if earliest else 0)


def _line_at(text: bytes, at: int) -> bytes:
    end = text.find(b"\n", at, at + _MAX_LINE_BYTES)
    return text[_line_start(text, at) : end if end >= 0 else at + _MAX_LINE_BYTES] + b"\n"
