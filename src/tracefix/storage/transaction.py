"""The one way in which files get into a trace folder.

Workers write, check and sync drafts in `staging`. `commit` records them in the journal, saves the
originals, and renames. A command that was interrupted leaves its journal unfinished, and its next
run goes on with it, so that one `undo` covers both.
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import TracebackType
from typing import Self

from tracefix.display import shell_word
from tracefix.errors import TracefixError
from tracefix.storage.journal import Journal, Run, journal_numbers
from tracefix.storage.lock import locked, refuse_if_being_written
from tracefix.storage.paths import TEMP_FILES, backup_path, inside, is_below
from tracefix.storage.retracing import sign_of_retracing
from tracefix.storage.staging import Staged, is_unchanged, make_folder, make_shared_folder, sync
from tracefix.trace.digests import digest_of
from tracefix.trace.folder import BACKUPS

_READ_ONLY = (errno.EACCES, errno.EROFS, errno.EPERM)
_NOT_CONTENT = {BACKUPS, "lost+found"}


class Transaction:
    """If the run has a key, which says what is written there, the folder is an output. If `fresh`,
    it must be empty, or hold only the unfinished work of a command with that key."""

    def __init__(self, folder: str, run: Run, backup: bool = True, fresh: bool = False) -> None:
        self.folder = folder
        self._run, self._fresh = run, fresh
        # An output's journal is what lets the command go on there after an interruption.
        self._keeps_journal = backup or bool(run.key)
        self._cleanup = ExitStack()
        self._journal: Journal | None = None
        # None in a folder that cannot be written, which matters only if something must be.
        self.staging: str | None = None
        # Why it cannot be written.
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
            self.refusal = _why_backups_are_closed(self.folder, error) or (
                f"{self.folder} is read-only: write the result elsewhere, with -o DIR"
            )
        return self

    def _begin(self) -> None:
        if os.path.isdir(self.folder):
            self._refuse_if_used()  # before the lock leaves a mark there
        elif os.path.lexists(self.folder):
            raise TracefixError(f"{self.folder} is not a folder")
        make_folder(self.folder)
        if not os.access(self.folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        self._cleanup.enter_context(locked(self.folder))
        refuse_if_being_written(self.folder)
        self._refuse_if_used()
        last = Journal.latest(self.folder)
        staging = os.path.abspath(backup_path(self.folder, TEMP_FILES))
        remove_temp_files(self.folder)
        self._cleanup.callback(remove_temp_files, self.folder)
        make_shared_folder(staging, self.folder)
        self._journal = self._journal_after(last, staging)
        self.staging = staging

    def _journal_after(self, last: Journal | None, staging: str) -> Journal:
        if last and not last.is_finished:
            if not last.run.command:
                return last
            # An earlier tracing run's originals must not come back, nor share an undo with ours.
            if self._run.key or not sign_of_retracing(last):
                last.roll_back_half_steps()
                if self._is_ours(last):
                    last.open(self._run, staging)
                    return last
            last.finish(staging)
        return Journal(self.folder, last.number + 1 if last else 1)

    def _is_ours(self, journal: Journal) -> bool:
        return (journal.run.command, journal.run.key) == (self._run.command, self._run.key)

    def _refuse_if_used(self) -> None:
        if not self._fresh or set(os.listdir(self.folder)) <= _NOT_CONTENT:
            return
        last = Journal.latest(self.folder)
        if last is None or last.is_finished or not self._is_ours(last):
            raise TracefixError(
                f"{self.folder} is not empty: name a new or empty folder for the output"
            )

    def has_run_before(self) -> bool:
        """Whether this command, with this key, has written here."""
        numbers = reversed(journal_numbers(self.folder))
        return any(self._is_ours(Journal(self.folder, number)) for number in numbers)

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
        except OSError as late:
            error = error or late
        if isinstance(error, OSError):
            raise _failure(f"write in {self.folder}", self.folder, error) from error

    @property
    def is_undoable(self) -> bool:
        """Whether there is something to undo, and no kernel's source is known to be gone."""
        records = self._journal.records if self._journal and self._keeps_journal else []
        return bool(records) and all(
            os.path.exists(record.path_of(source))
            for record in records
            if record.is_kernel
            for source in record.sources
        )

    def commit(self, files: list[Staged]) -> None:
        for source in (source for file in files for source in file.sources):
            if not is_unchanged(source.path, source.fingerprint):
                raise changed_meanwhile(source.path)
        by_target = {inside(self.folder, file.name): file for file in files}
        new = {target: file for target, file in by_target.items() if not _is_there(file, target)}
        if new and self._keeps_journal:
            self._save_originals(list(new.values()))
        for target, file in new.items():
            make_folder(os.path.dirname(target))
            os.rename(file.path, target)
        # Also for what was there already: the run that put it there may not have come this far.
        for parent in {os.path.dirname(target) for target in by_target}:
            sync(parent)
        for target in by_target.keys() - new.keys():
            os.unlink(by_target[target].path)

    def _save_originals(self, files: list[Staged]) -> None:
        assert self._journal and self.staging
        self._journal.open(self._run, self.staging)
        saved = [(each.target, each.backup) for each in self._journal.append(files) if each.backup]
        for original, backup in saved:
            _save(original, backup)
        if saved:
            sync(self._journal.originals)


def _is_there(file: Staged, target: str) -> bool:
    """As after an interrupted run."""
    if os.path.isdir(target):
        raise TracefixError(f"{target} is a folder, and cannot be replaced by a file")
    return (
        os.path.isfile(target)
        and os.path.getsize(target) == os.path.getsize(file.path)
        and os.access(target, os.R_OK)
        and digest_of(target) == file.digest
    )


def _save(original: str, backup: str) -> None:
    """A second name, so that the first is never absent; where links are not allowed, a move."""
    try:
        os.link(original, backup, follow_symlinks=False)
    except OSError:
        if os.path.lexists(backup):
            raise
        os.rename(original, backup)


def remove_temp_files(folder: str) -> None:
    """Twice, since a worker that has not been stopped yet may add one meanwhile."""
    for _ in range(2):
        if os.path.lexists(staging := backup_path(folder, TEMP_FILES)):
            shutil.rmtree(staging, ignore_errors=True)


def recover(folder: str) -> None:
    """Take the lock and restore the half steps, if the folder has an unfinished journal."""
    with suppress(OSError):
        if (last := Journal.latest(folder)) and not last.is_finished:
            with locked(folder):
                restore_half_steps(folder)


def restore_half_steps(folder: str) -> None:
    """Put back what a killed command had moved away and not yet replaced. Hold the lock first."""
    last = Journal.latest(folder)
    if last and not last.is_finished and not sign_of_retracing(last):
        last.roll_back_half_steps()


def changed_meanwhile(path: str) -> TracefixError:
    return TracefixError(
        f"{path} changed while it was read, and is left as it is. If the tracer is still running "
        "or the file is being edited, wait for that to end. Then run the command again"
    )


def _why_backups_are_closed(folder: str, error: OSError) -> str | None:
    """Release 1.0.0 made `.tracefix/` writable only for the user who ran it first."""
    backups = os.path.join(folder, BACKUPS)
    if error.errno not in (errno.EACCES, errno.EPERM) or not isinstance(error.filename, str):
        return None
    if not (os.access(folder, os.W_OK | os.X_OK) and is_below(error.filename, backups)):
        return None
    return (
        f"{backups} belongs to another user, and you have no permission to write in it. Its owner "
        f"can share it with: chmod -R g+rwX {shell_word(backups)}"
    )


@contextmanager
def explaining_errors(what: str, folder: str) -> Iterator[None]:
    """Raise an error of the operating system as a TracefixError that says what failed."""
    try:
        yield
    except OSError as error:
        raise _failure(what, folder, error) from error


def _failure(what: str, folder: str, error: OSError) -> TracefixError:
    if closed := _why_backups_are_closed(folder, error):
        return TracefixError(f"cannot {what}: {closed}")
    reason = error.strerror or str(error)
    # The name of a draft would mean nothing to the user.
    workspace = os.path.join(folder, BACKUPS, TEMP_FILES)
    if isinstance(error.filename, str) and not is_below(error.filename, workspace):
        reason = f"{error.filename}: {reason}"
    return TracefixError(
        f"cannot {what}: {reason}. Nothing is lost; once that is fixed, the same command will "
        "finish the job"
    )
