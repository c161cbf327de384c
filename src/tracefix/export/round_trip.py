"""Saying how a converted kernel differs from its source when it is read back."""

from collections.abc import Iterator
from itertools import zip_longest

from tracefix.trace.containers.stream import ByteStream, complete_lines
from tracefix.trace.files import as_text


def describe_difference(source: ByteStream, read_back: ByteStream) -> str:
    """Return the template of a change that explains the first line in which two texts differ.

    A container may store no text between instruction lines, which is then laid out afresh.
    """
    pairs = zip_longest(_lines(source), _lines(read_back), fillvalue=b"")
    old, new = next(((old, new) for old, new in pairs if old != new), (b"", b""))
    if old.startswith(b"cluster") or new.startswith(b"cluster"):
        difference = (
            "cluster lines that are all zero are read back if and only if "
            "the header is from the 2.0 tracer"
        )
    elif not old.strip() or not new.strip():
        difference = "the empty lines between markers are read back as upstream lays them out"
    else:
        old_text, new_text = as_text(old[:40]).rstrip(), as_text(new[:40]).rstrip()
        difference = f"'{old_text}' is read back as '{new_text}', with a newline"
    return f"the text of {{count}} kernel{{s}} will not come back byte for byte: {difference}"


def _lines(text: ByteStream) -> Iterator[bytes]:
    for piece in complete_lines(text.chunks()):
        yield from piece.splitlines(keepends=True)
