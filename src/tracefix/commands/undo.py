"""`undo`: put back what a writing command replaced."""

import os
from contextlib import suppress
from pathlib import Path

from tracefix.commands.options import PathLike
from tracefix.errors import TracefixError
from tracefix.repair.history import (
    describe_run,
    folders_with_backups,
    group_by_run,
    read_journals,
    steps_of_folder,
    steps_of_last_run,
    time_of,
)
from tracefix.repair.journal import journal_numbers
from tracefix.repair.places import is_below
from tracefix.repair.transaction import explaining_errors
from tracefix.repair.undo import UndoStep, undo_steps
from tracefix.results import RecordedCommand, Undone
from tracefix.trace.folder import BACKUPS
from tracefix.trace.tree import find_folders, root_folder


def undo(
    path: PathLike | None = None, *, last: bool = False, dry_run: bool = False
) -> list[Undone]:
    """Take each trace folder at or below `path` back by its own last writing command.

    With `last`, only the most recent command is undone, in all the folders that it wrote in. With
    `dry_run`, nothing is changed. The result is empty if there is nothing to undo. If any folder
    cannot be undone safely, TracefixError is raised and no folder is changed.
    """
    root = root_folder(path)
    with explaining_errors(f"undo in {root}", str(root)):
        steps = _steps(root, last)
        # A later command may have read what an earlier one wrote, so the newest is undone first.
        newest_first = sorted(
            steps, key=lambda step: time_of(step.journal) if step.journal else (), reverse=True
        )
    positions = {step.folder: position for position, step in enumerate(steps)}
    return sorted(undo_steps(newest_first, dry_run), key=lambda each: positions[each.folder])


def history(path: PathLike | None = None) -> list[RecordedCommand]:
    """Return the writing commands that are on record at or below `path`, the newest first."""
    root = str(root_folder(path))
    with explaining_errors(f"read the journals in {root}", root):
        return list(map(describe_run, group_by_run(read_journals(root))))


def commands_to_undo(path: PathLike | None) -> list[RecordedCommand]:
    """Return the commands that a plain `undo` would revert, the newest first."""
    journals = [step.journal for step in _steps(root_folder(path), False) if step.journal]
    return list(map(describe_run, group_by_run(journals)))


def folders_left(commands: list[RecordedCommand]) -> list[str]:
    """Return the folders of a history that undoing its newest command does not touch."""
    touched = set(commands[0].folders if commands else ())
    folders = (folder for command in commands for folder in command.folders)
    return sorted(set(folders) - touched)


def folders_on_record(path: PathLike | None) -> list[str]:
    """Return the folders at or below a path that have a journal, without reading any."""
    with suppress(OSError, TracefixError):  # This only serves a hint.
        return list(filter(journal_numbers, folders_with_backups(str(root_folder(path)))))
    return []


def _steps(root: Path, last: bool) -> list[UndoStep]:
    if last:
        return steps_of_last_run(str(root))
    if journal_numbers(str(root)):
        return steps_of_folder(str(root))
    found = [root, *(folder.path for folder in find_folders(root) if is_below(folder.path, root))]
    places = [str(place) for place in dict.fromkeys(found) if os.path.lexists(place / BACKUPS)]
    return [step for place in places for step in steps_of_folder(place)]
