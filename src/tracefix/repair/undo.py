"""Putting back what the last writing command replaced. It can be interrupted and run again."""

import os
from contextlib import suppress
from itertools import count
from pathlib import PurePath

from tracefix.errors import TracefixError
from tracefix.repair.journal import Journal, Record
from tracefix.repair.lock import locked, refuse_if_being_written
from tracefix.repair.places import inside, numbered, own
from tracefix.repair.staging import digest_of, make_folder, sync
from tracefix.repair.transaction import failure, remove_drafts
from tracefix.results import Undone


def undo_folder(folder: str) -> Undone | None:
    """None if no command is on record there."""
    try:
        with locked(folder):
            refuse_if_being_written(folder)
            journal = undoable_journal(folder)
            remove_drafts(folder)
            return _undo(journal) if journal else None
    except OSError as error:
        raise failure(f"undo in {folder}", folder, error) from error


def undoable_journal(folder: str) -> Journal | None:
    """The last one. It is refused if undoing it would delete the only copy of a kernel."""
    journal = Journal.latest(folder)
    for record in journal.records if journal else ():
        if why := record.why_only_copy():
            raise TracefixError(f"not undone: {why} since, so {record.target} is the only copy")
    return journal


def _undo(journal: Journal) -> Undone:
    undone = Undone(journal.folder, journal.command or "an interrupted command")
    for record in reversed(journal.records):
        _put_back(record, undone)
    # A file that a command made and then replaced is only removed.
    removed = dict.fromkeys(undone.removed)
    undone.restored = [name for name in dict.fromkeys(undone.restored) if name not in removed]
    for parent in {os.path.dirname(record.target) for record in journal.records}:
        if os.path.isdir(parent):
            sync(parent)
    if journal.key:
        _remove_empty_folders(journal)
    # rmdir, not rmtree: anything still there is somebody's original.
    if os.path.isdir(journal.originals):
        if os.listdir(journal.originals):
            raise TracefixError(
                f"{journal.originals} holds files that its record does not name: move them away, "
                "and undo again"
            )
        os.rmdir(journal.originals)
    if os.path.lexists(journal.file):
        os.unlink(journal.file)
    os.rmdir(journal.path)
    return undone


def _put_back(record: Record, undone: Undone) -> None:
    if record.backup is None:
        if os.path.lexists(record.target):
            if not _set_aside_if_edited(record, undone):
                os.unlink(record.target)
            undone.removed.append(record.name)
    elif record.is_saved:
        record.roll_back_half_step()
        if record.is_saved:
            _set_aside_if_edited(record, undone)
            os.rename(record.backup, record.target)
        undone.restored.append(record.name)


def _set_aside_if_edited(record: Record, undone: Undone) -> bool:
    path = record.target
    if os.path.isfile(path) and not os.path.islink(path) and digest_of(path) == record.digest:
        return False
    folder = own(record.folder, "edited")
    make_folder(folder)
    places = (os.path.join(folder, numbered(number, path)) for number in count(1))
    undone.set_aside[record.name] = next(place for place in places if not os.path.lexists(place))
    os.rename(path, undone.set_aside[record.name])
    sync(folder)
    return True


def _remove_empty_folders(journal: Journal) -> None:
    """Those of a tree that was written into an output, which can then be used again."""
    parents = {parent for record in journal.records for parent in PurePath(record.name).parents}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError, TracefixError):
            os.rmdir(inside(journal.folder, str(parent)))
