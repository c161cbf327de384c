"""Deleting what `.tracefix/` keeps: backups, journals, temporary files and files set aside."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from tracefix.errors import TracefixError
from tracefix.results import Cleaned
from tracefix.storage.journal import ORIGINALS, journal_name, journal_numbers
from tracefix.storage.lock import locked
from tracefix.storage.paths import EDITED, SET_ASIDE, TEMP_FILES, backup_path, require_writable
from tracefix.storage.transaction import explaining_errors, restore_half_steps

# The unit of `st_blocks`.
_BLOCK_BYTES = 512


def clean_folders(folders: list[str], dry_run: bool) -> list[Cleaned]:
    """Clean the folders, and return what was deleted in each that had anything to delete.

    With `dry_run`, nothing is deleted, and the result says what would be.
    """
    for folder in folders:
        with explaining_errors(f"clean {folder}", folder):
            require_writable([backup_path(folder), *_folders_to_delete(folder)])
    links_seen: Counter[tuple[int, int]] = Counter()
    results = []
    for folder in folders:
        with explaining_errors(f"clean {folder}", folder):
            results.append(_measure(folder, links_seen) if dry_run else _clean(folder))
    return list(filter(None, results))


def _clean(folder: str) -> Cleaned | None:
    """Clean one folder under its lock, after putting back files that a kill left moved away."""
    with locked(folder):
        with suppress(TracefixError):  # A damaged journal is a reason to clean, not to refuse.
            restore_half_steps(folder)
        cleaned = _measure(folder, Counter())
        # The oldest journal goes first, so that an interruption leaves the newest to be undone.
        for path in _folders_to_delete(folder):
            shutil.rmtree(path)
        return cleaned


def _journal_folders(folder: str) -> list[str]:
    return [backup_path(folder, journal_name(number)) for number in journal_numbers(folder)]


def _folders_to_delete(folder: str) -> list[str]:
    """Return the subfolders of `.tracefix/`, with the journals first and in order of age."""
    others = (backup_path(folder, name) for name in (TEMP_FILES, EDITED, SET_ASIDE))
    return [*_journal_folders(folder), *filter(os.path.isdir, others)]


def _files_below(*folders: str) -> Iterator[str]:
    for folder in folders:
        for parent, _, names in os.walk(folder):
            yield from (os.path.join(parent, name) for name in names)


def _measure(folder: str, links_seen: Counter[tuple[int, int]]) -> Cleaned | None:
    """Return what cleaning a folder would delete, or None if there is nothing.

    A file's space is freed only with its last hard link. `links_seen` counts the links met so far,
    by device and inode.
    """
    to_delete = _folders_to_delete(folder)
    if not to_delete:
        return None
    freed = 0
    for status in map(os.lstat, _files_below(*to_delete)):
        links_seen[status.st_dev, status.st_ino] += 1
        if links_seen[status.st_dev, status.st_ino] == status.st_nlink:
            freed += status.st_blocks * _BLOCK_BYTES
    backups = _files_below(*(os.path.join(path, ORIGINALS) for path in _journal_folders(folder)))
    set_aside = _files_below(backup_path(folder, EDITED), backup_path(folder, SET_ASIDE))
    return Cleaned(folder, len(list(backups)), len(list(set_aside)), freed)
