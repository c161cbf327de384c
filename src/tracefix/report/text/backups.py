"""The text reports of `undo` and `clean`."""

from collections.abc import Iterator
from datetime import datetime

from tracefix.display import format_size, plural, printable, shell_word
from tracefix.report.text.layout import MAX_LISTED, SEE_JSON, indented
from tracefix.results import Cleaned, RecordedCommand, Undone

_DRY_RUN = "Dry run: nothing was changed. A real run would report:"


def render_undone(
    undone: list[Undone], left: list[str], dry_run: bool, width: int
) -> Iterator[str]:
    """Yield what `undo` did. `left` has the folders that it did not touch but that have backups."""
    if not undone:
        yield "Nothing to undo."
    elif dry_run:
        yield _DRY_RUN
    for result in undone:
        yield (
            f"{printable(result.folder)}: undid {printable(result.command)}: "
            f"{plural(len(result.restored), 'file')} restored, {len(result.removed):,} removed"
        )
        yield from _sentence_list(_describe_set_aside(result), width)
        yield from _sentence_list(result.notices, width)
        if result.set_aside:
            yield f"  To delete these and all backups: tracefix clean {shell_word(result.folder)}"
    if left:
        if undone:
            yield "These folders were not changed, because earlier commands wrote them:"
        else:
            yield "These folders have something to undo. Name one of them, or use --last:"
        yield from _folder_list(left)


def _describe_set_aside(undone: Undone) -> list[str]:
    """Return a sentence for each file that was set aside, with the edited files first."""
    edited_names = set(undone.edited)
    edited, unproven = [], []
    for name, new_path in undone.set_aside.items():
        if name in edited_names:
            edited.append(
                f"{name} was edited after tracefix wrote it. That version is kept as {new_path}"
            )
        else:
            unproven.append(
                f"{name} is set aside as {new_path}, "
                "because tracefix cannot prove that it can be recreated"
            )
    return edited + unproven


def _sentence_list(sentences: list[str], width: int) -> Iterator[str]:
    for sentence in sentences[:MAX_LISTED]:
        yield from indented(sentence, width)
    yield from _number_left_out(sentences)


def _folder_list(folders: list[str]) -> Iterator[str]:
    for folder in folders[:MAX_LISTED]:
        yield f"  {shell_word(folder)}"
    yield from _number_left_out(folders)


def _number_left_out(items: list[str]) -> Iterator[str]:
    if len(items) > MAX_LISTED:
        yield f"  and {len(items) - MAX_LISTED:,} more {SEE_JSON}"


def render_history(commands: list[RecordedCommand]) -> Iterator[str]:
    """Yield the local time and the name of each command, and the folders that it wrote in."""
    if not commands:
        yield "There are no recorded commands to undo."
    for command in commands:
        started = datetime.fromisoformat(command.started).astimezone()
        name = printable(command.command)
        if not command.finished:
            name += " (unfinished)"
        yield f"{started:%Y-%m-%d %H:%M:%S}  {name}: {plural(command.files, 'file')} in"
        yield from _folder_list(command.folders)


def render_cleaned(cleaned: list[Cleaned], dry_run: bool) -> Iterator[str]:
    """Yield what `clean` deleted in each folder, and the space that this frees."""
    if not cleaned:
        yield "Nothing to clean."
        return
    if dry_run:
        yield _DRY_RUN
    for result in cleaned:
        yield (
            f"{printable(result.folder)}: deleted {plural(result.backups, 'backup')} and "
            f"{plural(result.set_aside, 'file')} set aside ({format_size(result.bytes_freed)})"
        )
    yield f"That frees {format_size(sum(result.bytes_freed for result in cleaned))}."
