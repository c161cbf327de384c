"""Finding the few lines of a text that have certain words, without looking at the others."""

from collections.abc import Iterable, Iterator


def lines_with(piece: bytes, words: Iterable[bytes]) -> list[bytes]:
    """Return the lines that contain any of the words, in order and with their newlines.

    A last line without a newline is left out.
    """
    # One `find` for each word is many times faster than one pattern for them all.
    spans = {span for word in words for span in _spans(piece, word)}
    return [piece[start:end] for start, end in sorted(spans)]


def _spans(piece: bytes, word: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (at := piece.find(word, end)) >= 0 and (end := piece.find(b"\n", at) + 1):
        yield piece.rfind(b"\n", 0, at) + 1, end
