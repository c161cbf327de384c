"""The transaction, through which every file gets into a trace folder.

Workers write, check and sync temporary files in `staging`. Then `commit` records them in the
journal, backs up the originals, and renames the new files into place. An interrupted command leaves
its journal unfinished. Its next run continues that journal, so that one `undo` covers both.
"""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from types import TracebackType
from typing import Self

from tracefix.display import shell_word
from tracefix.errors import TracefixError
from tracefix.storage.journal import Journal, Run, journal_numbers
from tracefix.storage.lock import locked, refuse_if_being_written
from tracefix.storage.paths import TEMP_FILES, BatchPaths, backup_path, inside, is_below
from tracefix.storage.records import REMOVED
from tracefix.storage.retracing import sign_of_retracing
from tracefix.storage.staging import (
    InputFile,
    Staged,
    is_unchanged,
    make_folder,
    make_shared_folder,
    sync,
)
from tracefix.trace.digests import digest_of
from tracefix.trace.folder import BACKUPS

_READ_ONLY = (errno.EACCES, errno.EROFS, errno.EPERM)
# A folder that has only these counts as empty.
_NOT_CONTENT = {BACKUPS, "lost+found"}


class Transaction:
    """One command's changes to one folder. A `with` block holds the folder's lock.

    Leaving the block normally finishes the journal. After an exception the journal stays
    unfinished, and any half-completed replacement is rolled back.
    """

    def __init__(self, folder: str, run: Run, backup: bool = True, fresh: bool = False) -> None:
        """Prepare to write in `folder`, which is an output folder if `run` has a key.

        Without `backup`, files replaced in place are neither journalled nor backed up. With
        `fresh`, the folder must be empty, or hold only the unfinished work of the same command.
        """
        self.folder = folder
        self._run = run
        self._fresh = fresh
        # An output folder always gets a journal, so that an interrupted command can resume there.
        self.keeps_journal = backup or bool(run.key)
        self._cleanup = ExitStack()
        self._journal: Journal | None = None
        self._has_ruled_out_undo = False
        # The folder for temporary files. It is None if the trace folder cannot be written, which is
        # an error only if the command turns out to have something to write.
        self.staging: str | None = None
        # The message for that error.
        self.refusal = ""

    def __enter__(self) -> Self:
        try:
            self._begin()
        except BaseException as error:
            self._cleanup.close()
            if not isinstance(error, OSError):
                raise
            if error.errno not in _READ_ONLY or self._run.key:
                raise _failure(f"write in {self.folder}", self.folder, error) from error
            self.refusal = _explain_backup_permissions(self.folder, error) or (
                f"{self.folder} is read-only. Use -o DIR to write the result elsewhere"
            )
        return self

    def _begin(self) -> None:
        """Take the lock, recover from any interrupted command, and create `staging`."""
        if os.path.isdir(self.folder):
            self._refuse_unless_empty()  # Taking the lock would create `.tracefix/` in it.
        elif os.path.lexists(self.folder):
            raise TracefixError(f"{self.folder} is not a folder")
        make_folder(self.folder)
        if not os.access(self.folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        self._cleanup.enter_context(locked(self.folder))
        self._refuse_other_writers()
        self._refuse_unless_empty()
        last = Journal.latest(self.folder)
        staging = os.path.abspath(backup_path(self.folder, TEMP_FILES))
        remove_temp_files(self.folder)
        self._cleanup.callback(remove_temp_files, self.folder)
        make_shared_folder(staging, self.folder)
        self._journal = self._journal_to_use(last, staging)
        self.staging = staging

    def _refuse_other_writers(self) -> None:
        refuse_if_being_written(self.folder)

    def _was_traced_again(self, journal: Journal) -> bool:
        return sign_of_retracing(journal) is not None

    def _journal_to_use(self, last: Journal | None, staging: str) -> Journal:
        """Return the journal of this command's interrupted run, or else a new one.

        Another command's unfinished journal is marked as finished first.
        """
        if last and not last.is_finished:
            if not last.run.command:
                return last
            # If the folder was traced again, the old backups must not be restored, now or by the
            # undo of this command.
            if self._run.key or not self._was_traced_again(last):
                last.roll_back_half_steps()
                if self._is_from_same_command(last):
                    last.open(self._run, staging)
                    return last
            last.finish(staging)
        return Journal(self.folder, last.number + 1 if last else 1)

    def _is_from_same_command(self, journal: Journal) -> bool:
        """Return whether a journal has this run's command and key."""
        return (journal.run.command, journal.run.key) == (self._run.command, self._run.key)

    def _refuse_unless_empty(self) -> None:
        """Raise if the folder must be `fresh`, and holds anything but our own unfinished work."""
        if not self._fresh or set(os.listdir(self.folder)) <= _NOT_CONTENT:
            return
        last = Journal.latest(self.folder)
        if last is None or last.is_finished or not self._is_from_same_command(last):
            raise TracefixError(
                f"{self.folder} is not empty. Choose a new or empty folder for the output"
            )

    def has_run_before(self) -> bool:
        """Return whether the same command, with the same key, has written in this folder."""
        numbers = reversed(journal_numbers(self.folder))
        return any(self._is_from_same_command(Journal(self.folder, number)) for number in numbers)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        try:
            with self._cleanup:
                if self._journal and self.staging:
                    if error is None:
                        self._journal.finish(self.staging)
                    else:
                        self._journal.roll_back_half_steps()
        except OSError as cleanup_error:
            error = error or cleanup_error
        if isinstance(error, OSError):
            raise _failure(f"write in {self.folder}", self.folder, error) from error

    @property
    def is_undoable(self) -> bool:
        """Whether there is something to undo, and the sources of all written kernels exist."""
        records = self._journal.records if self._journal and self.keeps_journal else []
        removed = {record.name for record in records if record.is_removal and record.is_saved}
        return bool(records) and all(
            source.path in removed or os.path.exists(record.path_of(source))
            for record in records
            if record.is_kernel
            for source in record.sources
        )

    def commit(self, files: list[Staged]) -> None:
        """Move staged files into place, after journalling them and backing up their originals.

        If the source of any file has changed since it was read, this raises and changes nothing.
        """
        _require_unchanged(source for file in files for source in file.sources)
        paths = BatchPaths(self.folder)
        by_target = {paths.inside(file.name): file for file in files}
        new = {
            target: file
            for target, file in by_target.items()
            if not _is_already_in_place(file, target)
        }
        if new and self.keeps_journal:
            self._save_originals(new, paths, save=_back_up)
        parents = _parents_of(by_target)
        for parent in parents:
            make_folder(parent)
        for target, file in new.items():
            os.rename(file.path, target)
        # This includes files that were already in place, which an interrupted run may not have
        # synced.
        for parent in parents:
            sync(parent)
        for target in by_target.keys() - new.keys():
            os.unlink(by_target[target].path)

    def remove(self, files: Mapping[str, InputFile], why: list[str]) -> None:
        """Move files to the backups, or delete them if there are none. They are given by name.

        The caller must have proof that committed files hold their content. If any has changed since
        it was read, this raises and changes nothing.
        """
        _require_unchanged(files.values())
        paths = BatchPaths(self.folder)
        removals = {
            paths.inside(name): Staged(name, "", REMOVED, why, (file,))
            for name, file in files.items()
        }
        if self.keeps_journal:
            self._save_originals(removals, paths, save=os.rename)
        else:
            self._rule_out_undo()
            for target in removals:
                os.unlink(target)
        for parent in _parents_of(removals):
            sync(parent)

    def _rule_out_undo(self) -> None:
        """Mark the latest journal, since its undo would bring back the names of deleted files."""
        assert self.staging
        if self._has_ruled_out_undo:
            return
        journals = (Journal(self.folder, number) for number in journal_numbers(self.folder)[::-1])
        if latest := next((journal for journal in journals if journal.records), None):
            latest.mark_superseded(self.staging)
        self._has_ruled_out_undo = True

    def _save_originals(
        self, files: Mapping[str, Staged], paths: BatchPaths, save: Callable[[str, str], None]
    ) -> None:
        """Add files, by target, to the journal. Then `save` each original at its backup's path."""
        assert self._journal and self.staging
        self._journal.open(self._run, self.staging)
        saved = self._journal.append(files, paths)
        for original in saved:
            # Its folder is resolved again, since a link may have changed during the sync.
            save(inside(self.folder, files[original].name), saved[original])
        if saved:
            sync(self._journal.originals)


def _parents_of(targets: Iterable[str]) -> set[str]:
    return {target.rpartition(os.sep)[0] or os.sep for target in targets}


def _require_unchanged(files: Iterable[InputFile]) -> None:
    for file in files:
        if not is_unchanged(file.path, file.fingerprint):
            raise file_changed_error(file.path)


def _is_already_in_place(file: Staged, target: str) -> bool:
    """Return whether `target` already has the staged content, as after an interrupted run."""
    # For a missing file, this is faster than anything that raises.
    if not os.access(target, os.F_OK):
        return False
    if os.path.isdir(target):
        raise TracefixError(f"{target} is a folder, and cannot be replaced by a file")
    return (
        os.path.isfile(target)
        and os.path.getsize(target) == os.path.getsize(file.path)
        and os.access(target, os.R_OK)
        and digest_of(target) == file.digest
    )


def _back_up(original: str, backup: str) -> None:
    """Hard-link a file to its backup, so that it is never absent, or else move it there."""
    try:
        os.link(original, backup, follow_symlinks=False)
    except OSError:
        if os.path.lexists(backup):
            raise
        os.rename(original, backup)


def remove_temp_files(folder: str) -> None:
    """Delete a folder's temporary files.

    This is tried twice, because a worker that has not been stopped yet may add one meanwhile.
    """
    for _ in range(2):
        if os.path.lexists(staging := backup_path(folder, TEMP_FILES)):
            shutil.rmtree(staging, ignore_errors=True)


def recover(folder: str) -> None:
    """Take the lock and call `restore_half_steps`, if the folder has an unfinished journal."""
    with suppress(OSError):
        if (last := Journal.latest(folder)) and not last.is_finished:
            with locked(folder):
                restore_half_steps(folder)


def restore_half_steps(folder: str) -> None:
    """Put back the files that a killed command had moved away and not yet replaced.

    The caller must hold the folder's lock.
    """
    last = Journal.latest(folder)
    if last and not last.is_finished and not sign_of_retracing(last):
        last.roll_back_half_steps()


def file_changed_error(path: str) -> TracefixError:
    """Return the error for a file that changed between being read and being replaced."""
    return TracefixError(
        f"{path} changed while it was being read, so tracefix did not touch it. "
        "If the tracer is still running or the file is being edited, wait for that to finish. "
        "Then run the command again"
    )


def _explain_backup_permissions(folder: str, error: OSError) -> str | None:
    """Return an explanation if the error is that only `.tracefix/` cannot be written.

    Release 1.0.0 made it writable only for the user who ran tracefix there first.
    """
    backups = os.path.join(folder, BACKUPS)
    if error.errno not in (errno.EACCES, errno.EPERM) or not isinstance(error.filename, str):
        return None
    if not (os.access(folder, os.W_OK | os.X_OK) and is_below(error.filename, backups)):
        return None
    return (
        f"{backups} belongs to another user, and you have no permission to write in it. "
        f"Its owner can share it with: chmod -R g+rwX {shell_word(backups)}"
    )


@contextmanager
def explaining_errors(what: str, folder: str) -> Iterator[None]:
    """Turn an OSError into a TracefixError that starts with "cannot `what`"."""
    try:
        yield
    except OSError as error:
        raise _failure(what, folder, error) from error


def _failure(what: str, folder: str, error: OSError) -> TracefixError:
    """Return the TracefixError for an OSError that stopped an attempt to do `what`."""
    if explanation := _explain_backup_permissions(folder, error):
        return TracefixError(f"cannot {what}: {explanation}")
    reason = error.strerror or str(error)
    # The name of a temporary file would mean nothing to the user.
    staging = os.path.join(folder, BACKUPS, TEMP_FILES)
    if isinstance(error.filename, str) and not is_below(error.filename, staging):
        reason = f"{error.filename}: {reason}"
    return TracefixError(
        f"cannot {what}: {reason}. Nothing is lost. Fix this and run the command again"
    )
