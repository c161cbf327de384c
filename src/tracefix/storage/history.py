"""The commands that the journals at or below a path record, and which of them to undo."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tracefix.errors import TracefixError
from tracefix.results import RecordedCommand
from tracefix.storage.journal import Journal, journal_numbers
from tracefix.storage.paths import is_below
from tracefix.storage.undo import UndoStep
from tracefix.trace.discover import find_folders, root_folder
from tracefix.trace.files import PathLike
from tracefix.trace.folder import BACKUPS

# Journals of format 1 have no run id. Those of one run are taken to be at most this far apart.
_MAX_GAP_SECONDS = 60


def folders_with_backups(root: str) -> list[str]:
    """Return each folder that has a `.tracefix/`, in the order of a tree walk.

    Links are followed as far as writing commands follow them, which is within the tree.
    """
    found, seen = [], set()
    tops = [root]
    for top in tops:  # Links are walked last, so that a folder is found under its real name.
        for folder, subfolders, files in os.walk(top, onerror=_raise_if_ours):
            if (identity := os.path.realpath(folder)) in seen:
                subfolders.clear()
                continue
            seen.add(identity)
            if BACKUPS in subfolders or BACKUPS in files:
                found.append(Path(folder))
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            paths = (os.path.join(folder, name) for name in subfolders)
            tops += (path for path in paths if os.path.islink(path) and is_below(path, root))
    return list(map(str, sorted(found)))


def _raise_if_ours(error: OSError) -> None:
    """Raise an error from walking the tree, unless the path is gone or is another user's.

    Another user's private folder holds none of this user's commands, so it can be skipped.
    """
    with suppress(PermissionError, FileNotFoundError):
        if os.lstat(error.filename).st_uid != os.geteuid():
            return
    if not isinstance(error, FileNotFoundError):
        raise error


def read_journals(root: str) -> list[Journal]:
    """Return every journal at or below a folder, in the order of a tree walk."""
    journals: list[Journal] = []
    for folder in folders_with_backups(root):
        try:
            journals += [Journal(folder, number) for number in journal_numbers(folder)]
        except PermissionError as error:
            _raise_if_ours(error)
    return journals


class _Time(NamedTuple):
    """When a journal was started. Format 1 has whole seconds, so its file's time breaks ties."""

    second: int
    # In format 1, the modification time of the journal's file.
    exact: float


def time_of(journal: Journal) -> _Time:
    """Return when a journal was started, as a key for sorting."""
    if journal.started is None:
        modified = os.stat(journal.path).st_mtime
        return _Time(int(modified), modified)
    started = journal.started.timestamp()
    return _Time(int(started), started if journal.run.id else os.stat(journal.file).st_mtime)


def group_by_run(journals: list[Journal]) -> list[list[Journal]]:
    """Return the journals of each run, the newest run first. The input is in tree walk order."""
    positions = {journal.path: position for position, journal in enumerate(journals)}
    runs: dict[str, list[Journal]] = {}
    run: list[Journal] = []
    for journal in sorted(journals, key=time_of, reverse=True):
        if not (run and _ran_just_before(journal, run, positions)):
            run = runs.setdefault(journal.run.id or journal.path, [])
        run.append(journal)
    return [sorted(run, key=lambda journal: positions[journal.path]) for run in runs.values()]


def _ran_just_before(journal: Journal, run: list[Journal], positions: dict[str, int]) -> bool:
    """Return whether a format 1 journal is evidently part of the run that came next."""
    following = run[-1]
    if journal.run.id or journal.run.key or not journal.started or journal.run != following.run:
        return False
    if any(other.folder == journal.folder for other in run):
        return False
    # A journal's file was last written when its command ended in that folder.
    start, end = time_of(journal)
    next_start = time_of(following).second
    if start == next_start:
        return True
    # The time of a copied file says nothing about when the command ended.
    end = end if start <= end < next_start + 1 else start
    is_in_order = positions[journal.path] < positions[following.path]
    return is_in_order and next_start - end <= _MAX_GAP_SECONDS


def steps_of_last_run(root: str) -> list[UndoStep]:
    """Return the steps that undo the most recent command, and no other."""
    journals = read_journals(root)
    latest = {journal.folder: journal for journal in journals}
    if not latest:
        # A command that was killed before its first change leaves only temporary files.
        return [UndoStep(folder, None) for folder in folders_with_backups(root)]
    newest = max(latest.values(), key=time_of)
    run = next(run for run in group_by_run(journals) if newest in run)
    return [
        UndoStep(journal.folder, journal) for journal in run if latest[journal.folder] is journal
    ]


def steps_of_folder(folder: str) -> list[UndoStep]:
    """Return the steps that undo a folder's own last command.

    An output tree has one journal, at its top. Its trace folders may have newer ones of their own.
    """
    journal = Journal.latest(folder)
    if journal is None:
        return [UndoStep(folder, None)]
    written = _written_folders(journal)
    newer: dict[str, UndoStep] = {}
    for name in filter(None, written):
        nested = Journal.latest(str(Path(folder, name)))
        if nested and time_of(nested) > time_of(journal):
            newer[name] = UndoStep(nested.folder, nested)
    if len(newer) == len(written):
        return list(newer.values())
    return [UndoStep(folder, journal, set(newer)), *newer.values()]


def _written_folders(journal: Journal) -> list[str]:
    """Return the folders that a journal wrote in, relative to its own, which is ""."""
    folders = dict.fromkeys(os.path.dirname(record.name) for record in journal.records)
    return list(folders) or [""]


def describe_run(run: list[Journal]) -> RecordedCommand:
    """Return the summary of one run, from its journals in all folders."""
    started = datetime.fromtimestamp(min(map(time_of, run)).second, UTC)
    return RecordedCommand(
        command=run[0].run.label,
        started=started.isoformat(),
        finished=all(journal.is_finished for journal in run),
        folders=[
            str(Path(journal.folder, name)) for journal in run for name in _written_folders(journal)
        ],
        files=sum(len({record.name for record in journal.records}) for journal in run),
    )


def commands_to_undo(path: PathLike | None) -> list[RecordedCommand]:
    """Return the commands that a plain `undo` would revert, the newest first."""
    steps = undo_steps_at(root_folder(path), last=False)
    journals = [step.journal for step in steps if step.journal]
    return list(map(describe_run, group_by_run(journals)))


def folders_left(commands: list[RecordedCommand]) -> list[str]:
    """Return the folders of a history that undoing its newest command does not touch."""
    touched = set(commands[0].folders if commands else ())
    folders = (folder for command in commands for folder in command.folders)
    return sorted(set(folders) - touched)


def folders_on_record(path: PathLike | None) -> list[str]:
    """Return the folders at or below a path that have a journal, without reading any."""
    with suppress(OSError, TracefixError):  # The result is only used for a hint.
        return list(filter(journal_numbers, folders_with_backups(str(root_folder(path)))))
    return []


def undo_steps_at(root: Path, last: bool) -> list[UndoStep]:
    """Return the steps of an undo at `root`.

    With `last`, they undo the most recent command only. Otherwise they undo the last command of
    each trace folder.
    """
    if last:
        return steps_of_last_run(str(root))
    if journal_numbers(str(root)):
        return steps_of_folder(str(root))
    found = [root, *(folder.path for folder in find_folders(root) if is_below(folder.path, root))]
    folders = [str(path) for path in dict.fromkeys(found) if os.path.lexists(path / BACKUPS)]
    return [step for folder in folders for step in steps_of_folder(folder)]
