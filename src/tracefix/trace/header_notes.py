"""The header lines in which tracefix notes what it did to a kernel. Simulators ignore their keys.

-tracefix changes = relabelled binary version 90 as 86; salvaged
"""

import re
from collections.abc import Sequence
from functools import cache

from tracefix.display import printable
from tracefix.trace.edit import Action
from tracefix.trace.files import as_text
from tracefix.trace.header import Header
from tracefix.trace.patterns import lazy_pattern

# What was changed that alters the simulation.
CHANGES = "tracefix changes"
# The keys whose values are still uninitialised, although they may now look plausible.
UNSET = "tracefix unset"
# How many needed waits the kernel lacks. It is written only where the lines would mislead.
DROPPED_WAITS = "tracefix dropped waits"
_SEPARATOR = "; "
_MAX_ITEM_LENGTH = 200
_LAST_KEY_LINE = lazy_pattern(rb"(?ms).*^-[^\n]*\n")


def read_note(header: Header, key: str) -> list[str]:
    """Return the items of a note, or none if the header does not have it."""
    match = _line_of(key).search(header.text)
    return as_text(match[1]).strip().split(_SEPARATOR) if match else []


def as_item(action: Action) -> str:
    """Return the description of an action, without its count, in a form that a note can hold."""
    text = action.what.replace("{count}", "some").replace("{s}", "s")
    return printable(text).replace(";", ",")[:_MAX_ITEM_LENGTH].strip()


def with_note(header_text: bytes, key: str, items: Sequence[str]) -> bytes:
    """Return a header in which the note has these items. Without items, it has no such note."""
    text = _line_of(key).sub(b"", header_text)
    return with_new_key(text, key, _SEPARATOR.join(items)) if items else text


def with_new_key(header_text: bytes, key: str, value: str) -> bytes:
    """Return a header with one more line after its last key."""
    match = _LAST_KEY_LINE.match(header_text)
    end = match.end() if match else 0
    return header_text[:end] + f"-{key} = {value}\n".encode() + header_text[end:]


@cache
def _line_of(key: str) -> re.Pattern[bytes]:
    return re.compile(rb"(?m)^-%b = ([^\n]*)\n" % key.encode())
