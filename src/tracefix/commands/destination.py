"""Where a writing command puts each folder's result: in place, under `-o DIR`, or nowhere."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from tracefix.commands.options import PathLike
from tracefix.errors import TracefixError
from tracefix.repair.journal import inside
from tracefix.repair.staging import Staged, copy_draft, seal, write_draft
from tracefix.repair.transaction import Transaction
from tracefix.results import Change, Result
from tracefix.trace.folder import Folder, default_path, find_folders


@dataclass
class Destination:
    path: Path
    result: Result
    # None in a dry run.
    transaction: Transaction | None
    # Of names here, within the transaction's folder.
    prefix: str = ""
    is_copy: bool = False

    @property
    def staging(self) -> str | None:
        return self.transaction.staging if self.transaction else None

    def allows(self, name: str) -> bool:
        try:
            return "/" not in name or bool(inside(str(self.path), name))
        except TracefixError:
            return False

    def announce(self, name: str) -> None:
        """Note that a file is written. A read-only folder is refused only now."""
        if self.transaction and self.staging is None:
            raise TracefixError(
                f"{self.path} is read-only: write the result elsewhere, with -o DIR"
            )
        self.result.written.append(str(self.path / name))

    def commit(self, files: Iterable[Staged]) -> None:
        if self.transaction:
            self.transaction.commit([file._replace(name=self.prefix + file.name) for file in files])

    def write(self, name: str, data: bytes, why: list[str], like: str | None = None) -> None:
        self.announce(name)
        if staging := self.staging:
            self.commit(
                [seal(name, write_draft(staging, lambda file: file.write(data)), why, like)]
            )

    def copy_statistics(self, folder: Folder) -> None:
        for name in folder.stats_files if self.is_copy else ():
            if os.path.isfile(source := folder.path_of(name)) and os.access(source, os.R_OK):
                self.announce(name)
                if staging := self.staging:
                    self.commit([seal(name, copy_draft(staging, source), ["copied"])])

    def record(self, changes: Iterable[Change]) -> None:
        for change in changes:
            change.folder = str(self.path)
            self.result.changes.append(change)


@dataclass(frozen=True)
class Writing:
    command: str
    path: PathLike | None
    output: PathLike | None = None
    dry_run: bool = False
    backup: bool = True
    # What makes this the same command again, if the output must be empty. See `Transaction`.
    fresh_for: object = None

    @property
    def root(self) -> str:
        """The folder that was given, or that holds the file that was given."""
        path = Path(default_path() if self.path is None else self.path)
        return str(path if path.is_dir() else path.parent)

    def folders(self) -> list[Folder]:
        found = find_folders(self.path)
        if self.output is None or len(found) == 1:
            return found
        output = Path(self.output).resolve()
        return [folder for folder in found if not folder.path.resolve().is_relative_to(output)]

    def run(self, folders: list[Folder], job: Callable[[Folder, Destination], None]) -> Result:
        result = Result(dry_run=self.dry_run)
        if self.output is not None:
            self._run_in(os.fspath(self.output), folders, job, result)
        for folder in folders if self.output is None else ():
            self._run_in(str(folder.path), [folder], job, result)
        return result

    def _run_in(
        self,
        place: str,
        folders: list[Folder],
        job: Callable[[Folder, Destination], None],
        result: Result,
    ) -> None:
        def run_jobs(transaction: Transaction | None) -> None:
            for folder in folders:
                below = os.path.relpath(folder.path, self.root) if self.output is not None else "."
                path = Path(place, below)
                is_copy = os.path.realpath(path) != os.path.realpath(folder.path)
                # Listed again, now that no other writer can be at work.
                current = Folder(folder.path, folder.only)
                job(
                    current,
                    Destination(
                        path, result, transaction, "" if below == "." else f"{below}/", is_copy
                    ),
                )

        if self.dry_run:
            run_jobs(None)
            return
        key = None
        if self.output is not None and self.fresh_for is not None:
            key = repr(
                (self.command, [os.path.realpath(each.target) for each in folders], self.fresh_for)
            )
        before = len(result.written)
        with Transaction(place, self.command, self.backup, key) as transaction:
            if self.output is not None and transaction.staging is None:
                raise TracefixError(f"cannot write in {place}: it is read-only")
            run_jobs(transaction)
        if transaction.is_undoable and len(result.written) > before and self.output is None:
            result.undoable.append(place)
