"""Reducing a log of gigabytes to the parts that can explain a failure."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import chain

# The start and the end are kept in full. Between them, only lines with these words are kept. None
# is shorter than 9 bytes, because the shortest word sets the speed of the portable search.
PROGRESS_WORDS = (b"Processing kernel ", b"launching kernel ")
ERROR_WORDS = (
    b"Assertion ",  # The space keeps out the names of PyTorch's kernels.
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
_HEAD_BYTES = 16 << 10
_TAIL_BYTES = 48 << 10
# Each word has its own limit, so that a flood of one warning does not displace another error.
_MAX_LINES_PER_ERROR_WORD = 32
_MAX_LINE_BYTES = 4096


class Condenser:
    """Keeps the start and the end of a text, and the last errors and launches between them."""

    def __init__(self) -> None:
        self._size = 0
        self._head = b""
        # By word, the last lines that have it, each after its position in the text.
        self._error_lines: dict[bytes, list[tuple[int, bytes]]] = {}
        self._progress_lines: dict[bytes, bytes] = {}
        self._tail: deque[memoryview] = deque()
        self._tail_size = 0

    def add(
        self, piece: bytes, start: int, end: int, offsets: Mapping[bytes, Sequence[int]]
    ) -> None:
        """Add `piece[start:end]`. `offsets` says where in the piece each word occurs."""
        for word, places in offsets.items():
            if word in PROGRESS_WORDS:
                self._progress_lines[word] = _line_at(piece, places[-1])
            elif word in ERROR_WORDS:
                lines = self._error_lines.setdefault(word, [])
                last_places = places[-_MAX_LINES_PER_ERROR_WORD:]
                lines += ((self._size + at - start, _line_at(piece, at)) for at in last_places)
                del lines[:-_MAX_LINES_PER_ERROR_WORD]
        text = memoryview(piece)[start:end]
        self._size += len(text)
        if len(self._head) < _HEAD_BYTES:
            self._head += text[: _HEAD_BYTES - len(self._head)]
        self._tail.append(text)
        self._tail_size += len(text)
        while self._tail_size - len(self._tail[0]) >= _HEAD_BYTES + _TAIL_BYTES:
            self._tail_size -= len(self._tail.popleft())

    def text(self) -> bytes:
        """Return all of a short text, or else the lines that were kept. Some may be repeated."""
        tail = b"".join(self._tail)
        if self._size <= _HEAD_BYTES + _TAIL_BYTES:
            return tail
        head = self._head[: _line_start(self._head, len(self._head))]
        tail = tail[_line_start(tail, len(tail) - _TAIL_BYTES) :]
        errors = (line for _, line in sorted(chain(*self._error_lines.values())))
        return b"".join([head, *errors, *self._progress_lines.values(), tail])


def _line_start(text: bytes, at: int) -> int:
    """Return where the line around a byte starts, or the byte itself in a very long line."""
    earliest = max(at - _MAX_LINE_BYTES, 0)
    return text.rfind(b"\n", earliest, at) + 1 or (at if earliest else 0)


def _line_at(text: bytes, at: int) -> bytes:
    end = text.find(b"\n", at, at + _MAX_LINE_BYTES)
    return text[_line_start(text, at) : end if end >= 0 else at + _MAX_LINE_BYTES] + b"\n"
