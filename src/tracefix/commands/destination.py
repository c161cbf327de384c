"""Where a writing command puts each folder's result: in place, under `-o DIR`, or nowhere."""

import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from tracefix.commands.options import PathLike
from tracefix.errors import TracefixError
from tracefix.repair.places import is_below, leads_inside
from tracefix.repair.staging import Staged, copy_draft, digest_of_chunks, seal, write_draft
from tracefix.repair.transaction import Transaction, recover
from tracefix.results import Change, Result
from tracefix.trace.folder import Folder
from tracefix.trace.tree import default_path, find_folders


@dataclass
class Destination:
    path: Path
    result: Result
    # None in a dry run.
    transaction: Transaction | None
    # Of names here, within the transaction's folder.
    prefix: str = ""
    is_copy: bool = False
    # Why nothing may be written here.
    refusal: str = ""

    @property
    def staging(self) -> str | None:
        return self.transaction.staging if self.transaction else None

    def allows(self, name: str) -> bool:
        return "/" not in name or leads_inside(str(self.path), name)

    def require_writable(self) -> None:
        if self.refusal:
            raise TracefixError(self.refusal)

    def announce(self, name: str) -> None:
        """Note that a file is written. A read-only folder is refused only now."""
        self.require_writable()
        self.result.written.append(str(self.path / name))

    def commit(self, files: Iterable[Staged]) -> None:
        if self.transaction and self.staging:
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


_Job = Callable[[Folder, Destination], None]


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
        if self.path is not None and not self.dry_run and not os.path.lexists(self.path):
            recover(self.root)
        found = find_folders(self.path)
        if self.output is None or len(found) == 1 or is_below(self.root, self.output):
            return found
        return [folder for folder in found if not is_below(folder.path, self.output)]

    def run(self, folders: list[Folder], job: _Job) -> Result:
        result = Result(dry_run=self.dry_run)
        if self.output is not None:
            self._run_into(os.fspath(self.output), folders, job, result)
            return result
        # A folder that is only linked into the tree may be refused, so those come last.
        for folder in sorted(folders, key=lambda each: not is_below(each.path, self.root)):
            self._run_in_place(folder, job, result)
        return result

    def _run_in_place(self, folder: Folder, job: _Job, result: Result) -> None:
        place = str(folder.path)
        if self.dry_run:
            job(folder, Destination(folder.path, result, None))
        elif not is_below(place, self.root):
            refusal = (
                f"{place} is a link out of {self.root}, and is not written through: name it "
                "itself, or use -o DIR"
            )
            job(folder, Destination(folder.path, result, None, refusal=refusal))
        else:
            before = len(result.written)
            with Transaction(place, self.command, self.backup) as transaction:
                refusal = f"{place} is read-only: write the result elsewhere, with -o DIR"
                refusal = "" if transaction.staging else refusal
                job(_again(folder), Destination(folder.path, result, transaction, refusal=refusal))
            if len(result.written) > before and transaction.is_undoable:
                result.undoable.append(place)

    def _run_into(self, output: str, folders: list[Folder], job: _Job, result: Result) -> None:
        with nullcontext() if self.dry_run else self._transaction(output, folders) as transaction:
            is_new = transaction is not None and not transaction.has_run_before()
            for folder in folders:
                below = os.path.relpath(folder.path, self.root)
                path, prefix = Path(output, below), "" if below == "." else f"{below}/"
                is_copy = os.path.realpath(path) != os.path.realpath(folder.path)
                if is_copy and is_new:
                    _refuse_other_traces(path)
                job(_again(folder), Destination(path, result, transaction, prefix, is_copy))

    def _transaction(self, output: str, folders: list[Folder]) -> Transaction:
        fresh = self.fresh_for is not None
        sources = [each.target for each in folders] if fresh else [self.root]
        key = repr(([os.path.realpath(source) for source in sources], self.fresh_for))
        return Transaction(output, self.command, key=digest_of_chunks([key.encode()]), fresh=fresh)


def _again(folder: Folder) -> Folder:
    """Listed anew, now that no other writer can be at work."""
    return Folder(folder.path, folder.only)


def _refuse_other_traces(path: Path) -> None:
    """They have the same names, so they would pass for an earlier run's work."""
    there = Folder(path)
    if there.kernel_files or there.grouped_lists or there.raw_lists:
        raise TracefixError(
            f"{path} is not empty, and holds other traces: name another folder for the output"
        )
