"""Formatting text for people, so that nothing from a trace acts as a control code or a command."""

import re
import shlex
from collections.abc import Mapping

_SIZE_UNITS = ((10**12, "TB"), (10**9, "GB"), (10**6, "MB"), (10**3, "kB"))


def printable(text: str) -> str:
    """Return `text` with control codes, direction marks and bytes that are not UTF-8 escaped."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shell_word(path: str) -> str:
    """Return `path` quoted as one argument that can be pasted into a shell."""
    if path.startswith("-"):
        path = f"./{path}"  # Otherwise a command would take it for a flag.
    if path.isprintable():
        return shlex.quote(path)
    data = path.encode(errors="surrogateescape")
    escaped = re.sub(rb"[^\w./-]", lambda match: b"\\x%02x" % ord(match[0]), data)
    return f"$'{escaped.decode()}'"


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 file" or "1,200 launches"."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{ending}"


def format_size(size: int) -> str:
    """Return a number of bytes in the largest unit that fits."""
    for unit_bytes, unit in _SIZE_UNITS:
        if size >= unit_bytes:
            return f"{size / unit_bytes:,.1f} {unit}"
    return plural(size, "byte")


def spreadsheet_text(text: str) -> str:
    """Return `text` with an apostrophe before anything that a spreadsheet would run as a formula.

    A formula is recognised by its first character, and some spreadsheets start a new cell at `;`.
    """
    return re.sub(r"(^|;)(?= *[=+\-@\"])", r"\1'", printable(text))


def group_by_value(lists: Mapping[str, list[str]]) -> dict[tuple[str, ...], list[str]]:
    """Return each distinct list under all the keys that have it, so that it is printed once."""
    keys_by_value: dict[tuple[str, ...], list[str]] = {}
    for key, value in lists.items():
        keys_by_value.setdefault(tuple(value), []).append(key)
    return {tuple(keys): list(value) for value, keys in keys_by_value.items()}
