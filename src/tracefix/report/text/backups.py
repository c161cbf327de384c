"""The text reports of `undo` and `clean`."""

from collections.abc import Iterator
from datetime import datetime

from tracefix.display import plural, printable, shell_word
from tracefix.results import Cleaned, RecordedCommand, Undone

_MAX_NAMED = 20
_DRY_RUN = "Dry run: nothing was changed. A real run would report:"


def render_undone(undone: list[Undone], left: list[str], dry_run: bool) -> Iterator[str]:
    """`left` has the folders that were not touched, although they have backups."""
    if not undone:
        yield "Nothing to undo."
    elif dry_run:
        yield _DRY_RUN
    for each in undone:
        yield (
            f"{printable(each.folder)}: undid {printable(each.command)}: "
            f"{plural(len(each.restored), 'file')} restored, {len(each.removed):,} removed"
        )
        yield from _shortened(list(_set_aside_lines(each)))
        yield from _shortened([f"  {printable(notice)}" for notice in each.notices])
        if each.set_aside:
            yield f"  To delete these and all backups: tracefix clean {shell_word(each.folder)}"
    if left:
        yield (
            "Left as they are, because earlier commands wrote them:"
            if undone
            else "These folders have something to undo, if you name one or use --last:"
        )
        yield from _shortened([f"  {printable(folder)}" for folder in left])


def _set_aside_lines(undone: Undone) -> Iterator[str]:
    edited = set(undone.edited)
    for name in sorted(undone.set_aside, key=lambda name: name not in edited):
        place = printable(undone.set_aside[name])
        if name in edited:
            yield f"  {printable(name)} had been edited since, and that version is kept as {place}"
        else:
            yield (
                f"  {printable(name)} is set aside as {place}, because nothing proves that it can "
                "be made again"
            )


def _shortened(lines: list[str]) -> Iterator[str]:
    yield from lines[:_MAX_NAMED]
    if len(lines) > _MAX_NAMED:
        yield f"  and {len(lines) - _MAX_NAMED:,} more (--format json lists all)"


def render_history(commands: list[RecordedCommand]) -> Iterator[str]:
    if not commands:
        yield "No command is on record."
    for each in commands:
        started = datetime.fromisoformat(each.started).astimezone()
        yield (
            f"{started:%Y-%m-%d %H:%M:%S}  {printable(each.command)}"
            f"{'' if each.finished else ' (unfinished)'}: {plural(each.files, 'file')} in"
        )
        yield from _shortened([f"  {printable(folder)}" for folder in each.folders])


def render_cleaned(cleaned: list[Cleaned], dry_run: bool) -> Iterator[str]:
    if not cleaned:
        yield "Nothing to clean."
        return
    if dry_run:
        yield _DRY_RUN
    for each in cleaned:
        yield (
            f"{printable(each.folder)}: deleted {plural(each.backups, 'backup')} and "
            f"{plural(each.set_aside, 'file')} set aside ({_size(each.bytes_freed)})"
        )
    yield f"That frees {_size(sum(each.bytes_freed for each in cleaned))}."


def _size(size: int) -> str:
    for unit, name in ((10**12, "TB"), (10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}"
    return plural(size, "byte")
