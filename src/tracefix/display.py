"""Putting text before people. Text from a trace stays text, wherever it is printed."""

import re
import shlex


def printable(text: str) -> str:
    """Control codes, direction marks and bytes that are not UTF-8, written out as escapes."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shell_word(path: str) -> str:
    """A path as one argument that can be pasted into a shell."""
    path = f"./{path}" if path.startswith("-") else path
    if path.isprintable():
        return shlex.quote(path)
    data = path.encode(errors="surrogateescape")
    return "$'" + re.sub(rb"[^\w./-]", lambda match: b"\\x%02x" % match[0][0], data).decode() + "'"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def spreadsheet_text(text: str) -> str:
    """A spreadsheet takes a cell for a formula by its first sign, and some split cells at `;`."""
    return re.sub(r"(^|;)(?= *[=+\-@\"])", r"\1'", printable(text))
