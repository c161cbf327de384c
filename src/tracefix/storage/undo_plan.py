"""Deciding what `undo` does with each file, before it changes any.

A file is deleted only if content digests show that other files can reproduce it afterwards.
Otherwise it is set aside. If it is the only copy of a kernel, or a backup is not what was saved,
the whole undo is refused.
"""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tracefix.display import shell_word
from tracefix.errors import TracefixError
from tracefix.storage.journal import Journal, readable_records
from tracefix.storage.planned_files import Digests, PlannedFiles
from tracefix.storage.records import Record, RecordedSource
from tracefix.storage.retracing import sign_of_retracing
from tracefix.trace import names
from tracefix.trace.reader import is_truncated

# What is known about a file that must go, which decides what happens to it:
#   reproducible  Other files can reproduce it, so it is deleted.
#   duplicate     It is a hard link to the original that a kill left behind, so it is deleted.
#   edited        It is not what the command wrote, so it is moved to `.tracefix/edited/`.
#   unproven      Its sources cannot be verified, so it is moved to `.tracefix/set-aside/`.
Disposal = Literal["reproducible", "duplicate", "edited", "unproven"]


class Discard(NamedTuple):
    """A file that must go: the one in the target's place, or an earlier version of it."""

    path: str
    disposal: Disposal


@dataclass
class FilePlan:
    """How one file is returned to its state before the command."""

    # Oldest first. There are several only if an interrupted command wrote the file again.
    records: list[Record]
    # The resolved path of the file that the command wrote.
    target: str
    # The backup to move back, if any.
    original: str | None = None
    # Whether the file in the target's place stays there.
    keeps_target: bool = False
    discards: list[Discard] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The file's name, relative to the journal's folder."""
        return self.records[0].name


@dataclass
class UndoPlan:
    """How one journal is undone."""

    journal: Journal
    # In the order in which to carry them out, so that the kernel list changes first.
    files: list[FilePlan]
    # Whether some of the journal's records are not undone.
    is_partial: bool
    notices: list[str]


def plan_undo(
    journal: Journal, skipped_folders: Collection[str], planned: PlannedFiles, digests: Digests
) -> UndoPlan:
    """Return the plan for a journal, and add it to `planned`. Raise if the undo is not safe.

    Files in `skipped_folders`, which are relative to the journal's folder, are left alone.
    """
    return _Planner(journal, planned, digests).plan(skipped_folders)


class _Planner:
    """Makes the `UndoPlan` for one journal. It reads files, and changes none."""

    def __init__(self, journal: Journal, planned: PlannedFiles, digests: Digests) -> None:
        self._journal = journal
        self._planned = planned
        self._digests = digests
        self._records_by_name: dict[str, list[Record]] = {}
        for record in journal.records:
            self._records_by_name.setdefault(record.name, []).append(record)
        self._notices: list[str] = []
        self._backups_by_folder: dict[str, dict[str, list[str]]] = {}

    def plan(self, skipped_folders: Collection[str]) -> UndoPlan:
        """Return the plan, or raise TracefixError if the undo is not safe."""
        if self._journal.is_superseded:
            raise self._refusal(
                f"convert --no-backup has replaced kernels in {self._journal.folder} since the "
                f"{self._journal.run.command}, so the lists and backups "
                "of that command name files that no longer exist"
            )
        self._refuse_unknown_backups()
        files = [
            self._find_original(records)
            for name, records in reversed(self._records_by_name.items())
            if os.path.dirname(name) not in skipped_folders
        ]
        # Proofs are sought in the folder as it will be, so every move is planned first.
        for file in files:
            if not file.keeps_target:
                self._planned.replace(file.target, file.original)
            for backup in _saved_backups(file.records):
                self._planned.replace(backup, None)
        for file in files:
            self._verify_original(file)
            file.discards = [self._classify_discard(path, file) for path in _superseded(file)]
        if any(file.original for file in files):
            self._refuse_if_traced_again()
        if not self._journal.run.command:
            self._notices.append(
                f"{self._journal.path} has no journal, so no file is restored. "
                "Either the command was interrupted before it changed anything, "
                "or the journal has been deleted."
            )
        is_partial = len(files) < len(self._records_by_name)
        return UndoPlan(self._journal, files, is_partial, self._notices)

    def _refuse_unknown_backups(self) -> None:
        """Raise if the journal's folder of backups has a file that no record names."""
        originals = self._journal.originals
        recorded = {os.path.basename(path) for path in _saved_backups(self._journal.records)}
        if os.path.isdir(originals) and set(os.listdir(originals)) - recorded:
            raise TracefixError(
                f"{originals} holds files that are not in the journal. "
                "Move them elsewhere, and run undo again"
            )

    def _find_original(self, records: list[Record]) -> FilePlan:
        """Return the start of a file's plan, with the backup that holds its original."""
        file = FilePlan(records, records[0].target)
        if records[0].backup is None:
            return file
        written: set[str] = set()
        for record in records:
            # The change of an earlier record may never have been made, and have left no backup.
            if record.is_saved and record.backup_digest not in written:
                file.original = record.backup
                return file
            written.add(record.digest)
        self._accept_missing_backup(file, written)
        return file

    def _accept_missing_backup(self, file: FilePlan, written: set[str]) -> None:
        """Plan to keep a file whose backup is missing, or raise if its original is lost.

        Nothing is lost if the change was never made, or if an interrupted undo has reverted it.
        `written` has the digests of what the command wrote.
        """
        first, digest = file.records[0], self._digests.of(file.target)
        file.keeps_target = True
        if digest is not None and digest == first.backup_digest:
            return
        must_be_saved = self._journal.is_finished and first.backup_digest is not None
        if digest in written or must_be_saved or not os.path.lexists(file.target):
            raise self._refusal(
                f"the backup {first.backup} is missing, so {file.name} cannot be restored. "
                "A scratch file system may have purged it, since a backup is as old as its original"
            )
        self._notices.append(
            f"{file.name} has no backup and is not the file that the command wrote, "
            "so it is left unchanged."
        )

    def _verify_original(self, file: FilePlan) -> None:
        """Raise if the backup that would be restored is no longer what was saved."""
        record = next((record for record in file.records if record.backup == file.original), None)
        if file.original is None or record is None or _is_duplicate(file.target, file.original):
            return
        if record.has_digests and record.backup_digest is None:
            return
        path = self._planned.current_path(file.target)
        if path is None and os.path.islink(file.original):
            state = "is a link whose target is gone or is not a file"
        elif path is None:
            state = "is not a regular file"
        elif record.has_digests and self._digests.of(path) != record.backup_digest:
            state = "has been truncated or rewritten since it was saved"
        elif _was_complete(record) and is_truncated(path):
            state = "has been truncated since it was saved"
        else:
            return
        raise self._refusal(
            f"the backup {file.original} {state}, so {file.name} cannot be restored"
        )

    def _classify_discard(self, path: str, file: FilePlan) -> Discard:
        """Decide whether a version of the file that must go can be deleted."""
        if _is_duplicate(path, file.target if file.keeps_target else file.original):
            return Discard(path, "duplicate")
        digest = None if os.path.islink(path) else self._digests.of(path)
        record = next((record for record in file.records if record.digest == digest), None)
        if record is None:
            is_original = digest is not None and digest == self._planned_digest(file.target)
            return Discard(path, "reproducible" if is_original else "edited")
        # Every source is looked at, since any of them may be a reason to refuse.
        proofs = [self._is_intact(source, record) for source in record.sources]
        return Discard(path, "reproducible" if record.has_digests and all(proofs) else "unproven")

    def _planned_digest(self, path: str) -> str | None:
        """Return the digest that a path will have after the undo, or None if it will be no file."""
        current = self._planned.current_path(path)
        return current and self._digests.of(current)

    def _is_intact(self, source: RecordedSource, record: Record) -> bool:
        """Return whether a source's content will still exist after the undo.

        If it will not, and the record is of a kernel, that kernel is the only copy, and this
        raises.
        """
        path = record.path_of(source)
        if any(self._will_hold(candidate, source) for candidate in self._paths_that_may_hold(path)):
            return True
        # An earlier version from this same command is restored or set aside, so it is not lost.
        if not record.is_kernel or source.path in self._records_by_name:
            return False
        if self._planned.current_path(path):
            problem = "has been changed since"
        elif os.path.isfile(path):
            problem = "has been replaced by a file that this undo removes"
        else:
            problem = "has been deleted since"
        raise self._refusal(
            f"the source {os.path.normpath(path)} {problem}, so {record.target} is the only copy"
        )

    def _will_hold(self, path: str, source: RecordedSource) -> bool:
        """Return whether a path will have the source's recorded content after the undo."""
        current = self._planned.current_path(path)
        if current is None or source.size not in (None, os.path.getsize(current)):
            return False
        return source.digest is None or self._digests.of(current) == source.digest

    def _paths_that_may_hold(self, path: str) -> Iterator[str]:
        """Yield a source's path, and then its backups: a later repair may have replaced it."""
        yield path
        folder, name = os.path.split(path)
        if folder not in self._backups_by_folder:
            self._backups_by_folder[folder] = _backups_by_name(folder)
        yield from self._backups_by_folder[folder].get(name, ())

    def _refuse_if_traced_again(self) -> None:
        if sign := sign_of_retracing(self._journal, self._digests.of):
            raise self._refusal(
                f"{self._journal.folder} seems to have been traced again since the "
                f"{self._journal.run.command} ({sign}), "
                "and the backups belong to the earlier run. "
                f"They are in {self._journal.originals}"
            )

    def _refusal(self, reason: str) -> TracefixError:
        return TracefixError(
            f"cannot undo: {reason}. To keep the folder as it is and delete its backups, run: "
            f"tracefix clean {shell_word(self._journal.folder)}"
        )


def _backups_by_name(folder: str) -> dict[str, list[str]]:
    """Return the paths of each file's backups in all of a folder's journals."""
    backups: dict[str, list[str]] = {}
    for record in readable_records(folder):
        if record.backup:
            backups.setdefault(record.name, []).append(record.backup)
    return backups


def _saved_backups(records: list[Record]) -> list[str]:
    """Return the paths of the records' backups that exist."""
    return [record.backup for record in records if record.backup and record.is_saved]


def _superseded(file: FilePlan) -> list[str]:
    """Return the path of every version of the file but the one to keep, oldest first."""
    paths = [backup for backup in _saved_backups(file.records) if backup != file.original]
    if not file.keeps_target and os.path.lexists(file.target):
        paths.append(file.target)
    return paths


def _is_duplicate(path: str, other: str | None) -> bool:
    """Return whether two paths are hard links to the same file."""
    if other is None or not os.path.lexists(path):
        return False
    return os.path.samestat(os.lstat(path), os.lstat(other))


def _was_complete(record: Record) -> bool:
    """Return whether a format 1 record shows that its original was a complete kernel.

    A truncated one was replaced only from a raw file, or by a salvage, which says what it kept.
    """
    is_repaired_kernel = names.has_kernel_suffix(record.name) and not (
        record.has_digests or record.sources
    )
    # This wording is stored in the journals of release 1.0.0, so it must not change.
    return is_repaired_kernel and not any(": kept " in reason for reason in record.why)
