"""The one way in which files get into a trace folder.

Workers write, check and sync drafts in `staging`. `commit` records them in the journal, saves the
originals, and renames. A command that was interrupted leaves its journal unfinished, and the next
one goes on with it, so that one `undo` covers both.
"""

import errno
import os
import shutil
from contextlib import ExitStack
from types import TracebackType
from typing import Self

from tracefix.errors import TracefixError
from tracefix.repair.journal import Journal, inside, real_folder, roll_back_half_step
from tracefix.repair.lock import locked, refuse_if_being_written
from tracefix.repair.staging import Staged, digest_of, fingerprint, sync
from tracefix.trace.folder import BACKUPS

_READ_ONLY = (errno.EACCES, errno.EROFS, errno.EPERM)


class Transaction:
    """With `fresh_for`, the folder is an output: it must be empty, or hold only the unfinished
    work of a command with that key."""

    def __init__(
        self, folder: str, command: str, backup: bool = True, fresh_for: str | None = None
    ) -> None:
        self.folder = folder
        self._command, self._backup, self._key = command, backup, fresh_for
        self._cleanup = ExitStack()
        self._journal: Journal | None = None
        # None in a folder that cannot be written, which matters only if something must be.
        self.staging: str | None = None

    def __enter__(self) -> Self:
        try:
            self._begin()
        except BaseException as error:
            self._cleanup.close()
            if not isinstance(error, OSError):
                raise
            if error.errno not in _READ_ONLY or self._key is not None:
                raise self._failure(error) from error
        return self

    def _begin(self) -> None:
        if self._key is not None and os.path.isdir(self.folder):
            self._refuse_if_used(Journal.latest(self.folder))
        os.makedirs(self.folder, exist_ok=True)
        self._cleanup.enter_context(locked(self.folder))
        refuse_if_being_written(self.folder)
        last = Journal.latest(self.folder)
        self._refuse_if_used(last)
        if last and not last.is_finished:
            for record in reversed(last.records):
                roll_back_half_step(record)
            self._journal = last
        else:
            self._journal = Journal(self.folder, last.number + 1 if last else 1)
        staging = real_folder(os.path.abspath(os.path.join(self.folder, BACKUPS, "tmp")))
        shutil.rmtree(staging, ignore_errors=True)
        os.makedirs(staging, exist_ok=True)
        self._cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
        self.staging = staging

    def _refuse_if_used(self, last: Journal | None) -> None:
        if self._key is None or (
            last and not last.is_finished and last.heading.get("key") == self._key
        ):
            return
        if set(os.listdir(self.folder)) - {BACKUPS}:
            raise TracefixError(
                f"{self.folder} is not empty: name a new or empty folder for the output"
            )

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        try:
            with self._cleanup:
                if error is None and self.staging and self._journal:
                    shutil.rmtree(self.staging)
                    # Last of all: until then, running the command again finishes this one.
                    if self._journal.heading:
                        self._journal.finish()
        except OSError as late:
            error = error or late
        if isinstance(error, OSError):
            raise self._failure(error) from error

    def _failure(self, error: OSError) -> TracefixError:
        return TracefixError(
            f"cannot write in {self.folder}: {error.strerror or error}. Nothing is lost; the same "
            "command will finish the job"
        )

    @property
    def is_undoable(self) -> bool:
        return bool(self._journal and self._journal.records)

    def commit(self, files: list[Staged]) -> None:
        for path, read_as in filter(None, (file.source for file in files)):
            if fingerprint(path) != read_as:
                raise TracefixError(
                    f"{path} changed while it was read: is the tracer still running?"
                )
        files = [file for file in files if not self._is_there_already(file)]
        if not files:
            return
        assert self._journal is not None
        targets = [inside(self.folder, file.name) for file in files]
        if self._backup:
            records = self._journal.append(self._command, self._key or "", files)
            for record in records:
                if record.backup:
                    _save(record.target, record.backup)
            sync(self._journal.originals)
        parents = {os.path.dirname(target) for target in targets}
        for parent in parents:
            os.makedirs(parent, exist_ok=True)
        for file, target in zip(files, targets, strict=True):
            os.rename(file.path, target)
        for parent in parents:
            sync(parent)

    def _is_there_already(self, file: Staged) -> bool:
        """As after an interrupted run into an output folder."""
        target = inside(self.folder, file.name)
        if os.path.isdir(target):
            raise TracefixError(f"{target} is a folder, and cannot be replaced by a file")
        if self._key is None or not os.path.isfile(target) or digest_of(target) != file.digest:
            return False
        os.unlink(file.path)
        return True


def _save(original: str, backup: str) -> None:
    """A second name, so that the first is never absent; where links are not allowed, a move."""
    try:
        os.link(original, backup, follow_symlinks=False)
    except OSError:
        os.rename(original, backup)
