"""Carrying out an undo. It can be interrupted and run again."""

import os
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

from tracefix.display import plural
from tracefix.errors import TracefixError
from tracefix.results import Undone
from tracefix.storage.journal import Journal
from tracefix.storage.lock import locked, refuse_if_being_written
from tracefix.storage.owner import refuse_if_owned
from tracefix.storage.paths import (
    EDITED,
    SET_ASIDE,
    TEMP_FILES,
    backup_path,
    inside,
    numbered,
    require_writable,
)
from tracefix.storage.planned_files import Digests, PlannedFiles
from tracefix.storage.staging import make_folder, make_shared_folder, sync
from tracefix.storage.transaction import explaining_errors, remove_temp_files
from tracefix.storage.undo_plan import Discard, FilePlan, UndoPlan, plan_undo

_MAX_FOLDERS_SHOWN = 3


class UndoStep(NamedTuple):
    """A folder to undo, and its newest journal if it has one."""

    folder: str
    journal: Journal | None
    # Folders of an output tree that have a newer journal of their own, and are left to that.
    skipped_folders: Collection[str] = ()


def undo_steps(steps: list[UndoStep], dry_run: bool) -> list[Undone]:
    """Undo the journals in the order given, and return what was done in each folder.

    All are planned first, so if any is refused, no folder is changed. `dry_run` stops after that.
    """
    planned, digests = PlannedFiles(), Digests()
    expected: list[Undone] = []
    for folder, journal, skipped_folders in steps:
        if journal:
            with explaining_errors(f"undo in {folder}", folder):
                # The journal of a running command says nothing about what is safe.
                refuse_if_owned(folder)
                refuse_if_being_written(folder)
                plan = plan_undo(journal, skipped_folders, planned, digests)
                parents = {os.path.dirname(file.target) for file in plan.files}
                require_writable([backup_path(folder), journal.path, journal.originals, *parents])
                undone, _ = _summary(plan)
                expected.append(undone)
    return expected if dry_run else _carry_out(steps, digests)


def _carry_out(steps: list[UndoStep], digests: Digests) -> list[Undone]:
    """Undo each folder in turn. If one fails, the error says which were already undone."""
    results: list[Undone] = []
    try:
        for step in steps:
            if undone := _undo_folder(step, digests):
                results.append(undone)
    except TracefixError as error:
        if not results:
            raise
        done = ", ".join(undone.folder for undone in results[:_MAX_FOLDERS_SHOWN])
        raise TracefixError(
            f"{error}. {plural(len(results), 'folder')} had already been undone, "
            f"starting with {done}. A plain undo would also revert earlier commands there, "
            "so use --last, or give the paths of the other folders"
        ) from error
    return results


def _undo_folder(step: UndoStep, digests: Digests) -> Undone | None:
    """Undo one folder under its lock. Return None if it has no journal."""
    with explaining_errors(f"undo in {step.folder}", step.folder), locked(step.folder):
        refuse_if_being_written(step.folder)
        journal = Journal.latest(step.folder)
        if _identity(journal) != _identity(step.journal):
            raise TracefixError(
                f"another tracefix has just written in {step.folder}. Run undo again"
            )
        remove_temp_files(step.folder)
        if journal is None:
            return None
        # Planned again, because files may have changed before the lock was taken.
        plan = plan_undo(journal, step.skipped_folders, PlannedFiles(), digests)
        undone, destinations = _summary(plan)
        for file in plan.files:
            _revert(file, destinations, step.folder)
        for parent in {os.path.dirname(file.target) for file in plan.files}:
            if os.path.isdir(parent):
                sync(parent)
        if journal.run.key:
            _remove_empty_folders(plan)
        _remove_records(plan)
        return undone


def _identity(journal: Journal | None) -> object:
    """Return a value that is equal for two readings of the same journal."""
    return journal and (journal.number, journal.run)


def _summary(plan: UndoPlan) -> tuple[Undone, dict[str, str]]:
    """Return what the plan will do, and the new path of each file that it sets aside."""
    journal = plan.journal
    undone = Undone(journal.folder, journal.run.label)
    undone.notices += plan.notices
    destinations: dict[str, str] = {}
    set_aside_folders = {
        "edited": backup_path(journal.folder, EDITED),
        "unproven": backup_path(journal.folder, SET_ASIDE),
    }
    numbers = {
        disposal: count(_highest_number(parent) + 1)
        for disposal, parent in set_aside_folders.items()
    }
    for file in plan.files:
        if file.original:
            undone.restored.append(file.name)
        elif any(path == file.target for path, _ in file.discards):
            undone.removed.append(file.name)
        for path, disposal in file.discards:
            if disposal not in set_aside_folders:
                continue
            name = file.name if path == file.target else os.path.relpath(path, journal.folder)
            new_name = numbered(next(numbers[disposal]), file.name)
            destinations[path] = os.path.join(set_aside_folders[disposal], new_name)
            undone.set_aside[name] = destinations[path]
            if disposal == "edited":
                undone.edited.append(name)
    return undone, destinations


def _highest_number(parent: str) -> int:
    """Return the highest number that starts the name of a file in a folder, or 0."""
    if not os.path.isdir(parent):
        return 0
    prefixes = (name.partition("-")[0] for name in os.listdir(parent))
    return max(map(int, filter(str.isdecimal, prefixes)), default=0)


def _revert(file: FilePlan, destinations: dict[str, str], folder: str) -> None:
    """Delete or set aside a file's newer versions, and then put its original back."""
    # Looked up again, since a backup that was put in place may have added a link on the way.
    target = file.records[0].target
    for path, _ in file.discards:
        if path in destinations:
            _set_aside(path, destinations[path], folder)
        elif path != file.target or not file.original:
            os.unlink(path)
    if file.original and Discard(file.target, "duplicate") in file.discards:
        os.unlink(file.original)
    elif file.original:
        make_folder(os.path.dirname(target))
        os.rename(file.original, target)


def _set_aside(path: str, destination: str, folder: str) -> None:
    """Move a file into `.tracefix/`, durably."""
    parent = os.path.dirname(destination)
    if not os.path.isdir(parent):
        make_shared_folder(parent, folder)
        sync(os.path.dirname(parent))
    os.rename(path, destination)
    sync(parent)


def _remove_records(plan: UndoPlan) -> None:
    """Remove the records that were undone, and the journal itself if that is all of them."""
    journal = plan.journal
    if plan.is_partial:
        staging = backup_path(journal.folder, TEMP_FILES)
        make_shared_folder(staging, journal.folder)
        journal.forget({file.name for file in plan.files}, staging)
        remove_temp_files(journal.folder)
        return
    # rmdir, not rmtree: anything still there is somebody's original.
    if os.path.isdir(journal.originals):
        os.rmdir(journal.originals)
    if os.path.lexists(journal.file):
        os.unlink(journal.file)
    os.rmdir(journal.path)


def _remove_empty_folders(plan: UndoPlan) -> None:
    """Remove the empty subfolders of an output tree, so that it can be used again."""
    parents = {parent for file in plan.files for parent in PurePath(file.name).parents}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError, TracefixError):
            os.rmdir(inside(plan.journal.folder, str(parent)))
