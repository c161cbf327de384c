"""The pieces of layout that the text reports share."""

import textwrap
from collections.abc import Iterable, Iterator

from click import style

from tracefix.display import printable

# The column at which the text of a labelled field starts.
FIELD_INDENT = 13
# The most items that a report names before it says how many more there are.
MAX_LISTED = 20
SEE_JSON = "(--format json lists all)"
_NARROW_WIDTH = 50
_NARROW_INDENT = 4
_MIN_WIDTH = 20


def field(label: str, text: str | None, width: int) -> list[str]:
    """Return `text` after an indented label, wrapped to `width`. No text gives no lines."""
    indent = FIELD_INDENT if width >= _NARROW_WIDTH else _NARROW_INDENT
    prefix = f"  {label}: " if label else ""
    return _wrap(text or "", width, prefix.ljust(indent), " " * indent)


def indented(text: str, width: int) -> list[str]:
    """Return `text` as the indented lines below a title."""
    return _wrap(text, width, "  ", "  ")


def _wrap(text: str, width: int, first_prefix: str, later_prefix: str) -> list[str]:
    # Lines break only at spaces, so that names and the simulator's messages can be searched for.
    return textwrap.wrap(
        printable(text),
        max(width, _MIN_WIDTH),
        initial_indent=first_prefix,
        subsequent_indent=later_prefix,
        break_long_words=False,
        break_on_hyphens=False,
    )


def list_field(label: str, items: Iterable[str], width: int) -> Iterator[str]:
    """Yield a field in which each item starts a new line, and only the first has the label."""
    for index, item in enumerate(items):
        yield from field(label if index == 0 else "", item, width)


def truncate(text: str, width: int) -> str:
    """Return `text` shortened to `width` characters, with an ellipsis if anything was removed."""
    return text if len(text) <= width else text[: width - 1] + "…"


def notice_line(notice: str) -> str:
    """Return a notice about the run itself as a line of a report."""
    return f"{style('notice', fg='yellow')}: {printable(notice)}"
