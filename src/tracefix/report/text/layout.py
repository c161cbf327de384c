"""The pieces of layout that the text reports share."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from click import style, unstyle

from tracefix.display import plural, printable, shell_word
from tracefix.findings import Finding
from tracefix.trace.patterns import lazy_pattern

Item = TypeVar("Item")

# The column at which the text of a labelled field starts.
FIELD_INDENT = 13
# The most items that a report names before it says how many more there are.
MAX_LISTED = 20
SEE_JSON = "(--format json lists all)"
_MAX_SHORT_LIST = 3
_NARROW_WIDTH = 50
_NARROW_INDENT = 4
_MIN_WIDTH = 20
_BEFORE_COMMAND = lazy_pattern(r"(?<=[Rr]un:) (?=tracefix )")


def field(label: str, text: str | None, width: int) -> list[str]:
    """Return `text` after an indented label, wrapped to `width`. No text gives no lines."""
    indent = FIELD_INDENT if width >= _NARROW_WIDTH else _NARROW_INDENT
    prefix = f"  {label}: " if label else ""
    return _wrap(text or "", width, prefix.ljust(indent), " " * indent)


def indented(text: str, width: int) -> list[str]:
    """Return `text` as the indented lines below a title."""
    return _wrap(text, width, "  ", "  ")


def paragraph(text: str, width: int, lead: str = "") -> list[str]:
    """Return `text` with its later lines indented. It follows `lead`, which may be styled."""
    padding = " " * len(unstyle(lead))
    first, *later = _wrap(text, width, padding, "  ") or [""]
    return [lead + first.removeprefix(padding), *later]


def _wrap(text: str, width: int, first_prefix: str, later_prefix: str) -> list[str]:
    """Wrap `text`, but never inside a command that ends it, which must stay fit to paste."""
    prose, *command = _BEFORE_COMMAND.split(printable(text), maxsplit=1)
    # Lines break only at spaces, so that names and the simulator's messages can be searched for.
    lines = textwrap.wrap(
        prose,
        max(width, _MIN_WIDTH),
        initial_indent=first_prefix,
        subsequent_indent=later_prefix,
        break_long_words=False,
        break_on_hyphens=False,
    )
    if command and len(last_line := f"{lines[-1]} {command[0]}") <= width:
        return [*lines[:-1], last_line]
    return lines + [later_prefix + line for line in command]


def list_field(label: str, items: Iterable[str], width: int) -> Iterator[str]:
    """Yield a field in which each item starts a new line, and only the first has the label."""
    for index, item in enumerate(items):
        yield from field(label if index == 0 else "", item, width)


def truncate(text: str, width: int) -> str:
    """Return `text` shortened to `width` characters, with an ellipsis if anything was removed."""
    return text if len(text) <= width else text[: width - 1] + "…"


def short_list(
    label: str, items: Sequence[Item], describe: Callable[[Item], str], noun: str = "file"
) -> Iterator[str]:
    """Yield a field with a line for each of the first few items, and the number of the others.

    The lines are never wrapped, so that paths and commands can be pasted.
    """
    shown = items if len(items) <= _MAX_SHORT_LIST + 1 else items[:_MAX_SHORT_LIST]
    for position, item in enumerate(shown):
        yield ("" if position else f"  {label}:").ljust(FIELD_INDENT) + describe(item)
    if others := len(items) - len(shown):
        yield " " * FIELD_INDENT + f"and {plural(others, f'more {noun}')} {SEE_JSON}"


def place_to_paste(finding: Finding) -> str:
    """Return a finding's path, quoted for a shell, and its line."""
    return shell_word(finding.path) + (f":{finding.line}" if finding.line else "")


def notice_lines(notices: Iterable[str], width: int) -> Iterator[str]:
    """Yield the notices about the run itself, wrapped to `width`."""
    for notice in notices:
        yield from paragraph(notice, width, lead=f"{style('notice', fg='yellow')}: ")
