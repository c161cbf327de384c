"""The text after a number in a header or a kernel list.

The simulator reads a number up to the first character that does not fit, and ignores the rest.
"""

from tracefix.trace.patterns import lazy_pattern

# What the simulator skips before the digits. It also skips leading zeros.
BLANKS_AND_PLUS = r"[ \t]*+\+?"
# A fraction of zero changes nothing, and a comment needs no space before it.
_ATTACHED = lazy_pattern(r"(?a)(?:\.0++(?![0-9]))?([^\s#;/(]*)")
_THOUSANDS = lazy_pattern(r"[ .][0-9]{3}(?![0-9])")


def continues_number(rest: str) -> bool:
    """Return whether the text after a number has more of its digits, as in 1,024 or 0x400."""
    return any(character.isdigit() for character in _attached(rest))


def may_scale_number(rest: str) -> bool:
    """Return whether the text after a number may be a unit or thousands, as in 48K or 4 096."""
    return _attached(rest)[:1].isalpha() or _THOUSANDS.match(rest) is not None


def _attached(rest: str) -> str:
    match = _ATTACHED.match(rest)
    assert match is not None
    return match[1]
