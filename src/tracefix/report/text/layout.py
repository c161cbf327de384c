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
    """Return `text` after an indented label, wrapped to `width`; or no lines if there is no text.

    Lines break only at spaces, so that names and the simulator's messages can be searched for.
    """
    indent = FIELD_INDENT if width >= _NARROW_WIDTH else _NARROW_INDENT
    prefix = f"  {label}: " if label else ""
    return textwrap.wrap(
        printable(text or ""),
        max(width, _MIN_WIDTH),
        initial_indent=prefix.ljust(indent),
        subsequent_indent=" " * indent,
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
