"""Putting back what the last writing command replaced. It can be interrupted and run again."""

import os
import shutil
from itertools import count

from tracefix.errors import TracefixError
from tracefix.repair.journal import Journal, Record, real_folder, roll_back_half_step
from tracefix.repair.lock import locked, refuse_if_being_written
from tracefix.repair.staging import digest_of, sync
from tracefix.results import Undone
from tracefix.trace.folder import BACKUPS


def undo_folder(folder: str) -> Undone | None:
    """None if no command is on record there."""
    try:
        with locked(folder):
            refuse_if_being_written(folder)
            shutil.rmtree(os.path.join(folder, BACKUPS, "tmp"), ignore_errors=True)
            journal = Journal.latest(folder)
            return _undo(journal) if journal else None
    except OSError as error:
        raise TracefixError(
            f"cannot undo in {folder}: {error.strerror or error}. Nothing is lost; the same "
            "command will finish the job"
        ) from error


def _undo(journal: Journal) -> Undone:
    for record in journal.records:
        if (
            record.needs
            and not record.backup
            and os.path.lexists(record.target)
            and not os.path.exists(record.needs)
        ):
            raise TracefixError(
                f"not undone: {os.path.normpath(record.needs)} has been deleted since, so "
                f"{record.target} is the only copy"
            )
    undone = Undone(journal.folder, str(journal.heading.get("command", "command")))
    root = os.path.realpath(journal.folder)
    for record in reversed(journal.records):
        name = os.path.relpath(record.target, root)
        was_saved = record.backup is not None and os.path.lexists(record.backup)
        roll_back_half_step(record)
        if record.backup is None and os.path.lexists(record.target):
            if not _set_aside_if_edited(journal, record, name, undone):
                os.unlink(record.target)
            undone.removed.append(name)
        elif record.backup is not None and os.path.lexists(record.backup):
            _set_aside_if_edited(journal, record, name, undone)
            os.rename(record.backup, record.target)
        if was_saved:
            undone.restored.append(name)
    sync(journal.folder)
    # rmdir, not rmtree: anything still there is somebody's original.
    if os.path.isdir(journal.originals):
        os.rmdir(journal.originals)
    if os.path.lexists(journal.file):
        os.unlink(journal.file)
    os.rmdir(journal.path)
    return undone


def _set_aside_if_edited(journal: Journal, record: Record, name: str, undone: Undone) -> bool:
    path = record.target
    if os.path.isfile(path) and not os.path.islink(path) and digest_of(path) == record.digest:
        return False
    folder = real_folder(os.path.join(journal.folder, BACKUPS, "edited"))
    os.makedirs(folder, exist_ok=True)
    places = (os.path.join(folder, f"{number}-{os.path.basename(path)}") for number in count(1))
    undone.set_aside[name] = next(place for place in places if not os.path.lexists(place))
    os.rename(path, undone.set_aside[name])
    sync(folder)
    return True
