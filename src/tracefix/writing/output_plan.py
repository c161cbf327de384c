"""Choosing where each folder of a writing command goes, and running the command there."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from tracefix.checker.file_finding import FileFinding
from tracefix.errors import TracefixError
from tracefix.results import Result
from tracefix.storage.journal import Run
from tracefix.storage.output import Destination
from tracefix.storage.paths import is_below
from tracefix.storage.transaction import Transaction, recover
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.discover import Tree, default_path, find_tree, has_list_or_kernels
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder
from tracefix.writing.skipped import report_skipped_folder

FolderJob = Callable[[Folder, Destination], None]


@dataclass(frozen=True)
class OutputPlan:
    """One run of a writing command: what it reads, and where and how it writes."""

    command: str
    path: PathLike | None
    # None to write in place.
    output: PathLike | None = None
    dry_run: bool = False
    backup: bool = True
    # The command's flags as text. If given, the output must be empty, or hold an interrupted run
    # with the same sources and flags. It is stored, so its wording must never change.
    resume_key: str | None = None
    run_id: str = field(default_factory=lambda: os.urandom(16).hex())

    @property
    def root(self) -> str:
        """The folder that was given, or the one that holds the file that was given."""
        path = Path(default_path() if self.path is None else self.path)
        return str(path if path.is_dir() else path.parent)

    @cached_property
    def _tree(self) -> Tree:
        if self.path is not None and not self.dry_run and not os.path.lexists(self.path):
            recover(self.root)  # A killed command may have moved the file away.
        tree, output = find_tree(self.path), self.output
        if output is not None and not is_below(self.root, output):
            # An output inside the tree may hold this command's unfinished work.
            tree = tree.without(lambda path: is_below(path, output))
        return tree

    def folders(self) -> list[Folder]:
        """Return the folder that was given, or those of a tree that have a list or a kernel."""
        found = self._tree.folders
        return found if self.is_one_folder else list(filter(has_list_or_kernels, found))

    @property
    def is_one_folder(self) -> bool:
        """Whether the path is a trace folder or a file in one, and not a tree."""
        return [str(folder.path) for folder in self._tree.folders] == [self.root]

    def run(
        self,
        folders: list[Folder],
        job: FolderJob,
        unusable: Mapping[Path, FileFinding] | None = None,
    ) -> Result:
        """Run the job on these folders, and report the tree's others.

        `unusable` has the errors of those that the command could not use, by their paths.
        """
        result = self.run_without_report(folders, job)
        done = {folder.path for folder in folders}
        for folder in self._tree.folders:
            if folder.path not in done:
                error = unusable.get(folder.path) if unusable else None
                report_skipped_folder(folder, self.command, self.root, result.report, error)
        result.report.notices += self._tree.notices()
        return result

    def run_without_report(self, folders: list[Folder], job: FolderJob) -> Result:
        """Run the job on these folders, and say nothing of the tree's others."""
        result = Result(dry_run=self.dry_run)
        if self.output is not None and folders:
            self._run_into(os.fspath(self.output), folders, job, result)
        else:
            # A folder that is only linked into the tree may be refused, so those come last.
            for folder in sorted(folders, key=lambda folder: not is_below(folder.path, self.root)):
                self._run_in_place(folder, job, result)
        return result

    def _run_in_place(self, folder: Folder, job: FolderJob, result: Result) -> None:
        place = str(folder.path)
        destination = partial(Destination, folder.path, result, is_in_tree=not self.is_one_folder)
        if self.dry_run:
            job(folder, destination(None))
        elif not is_below(place, self.root):
            refusal = (
                f"{place} is a link out of {self.root}, and tracefix does not write through it. "
                "Name that folder itself, or use -o DIR"
            )
            job(folder, destination(None, refusal=refusal))
        else:
            written_before = len(result.written)
            with self._begin(place, Run(self.command, self.run_id), self.backup) as transaction:
                refusal = transaction.refusal
                job(_rescan(folder), destination(transaction, refusal=refusal))
            if len(result.written) > written_before and transaction.is_undoable:
                result.undoable.append(place)

    def _run_into(self, output: str, folders: list[Folder], job: FolderJob, result: Result) -> None:
        with nullcontext() if self.dry_run else self._transaction(output, folders) as transaction:
            is_new = transaction is not None and self._is_new_output(transaction)
            for folder in folders:
                below = os.path.relpath(folder.path, self.root)
                path, prefix = Path(output, below), "" if below == "." else f"{below}/"
                is_copy = os.path.realpath(path) != os.path.realpath(folder.path)
                if is_copy and is_new:
                    self._claim(path)
                destination = Destination(
                    path, result, transaction, prefix, is_copy, is_in_tree=not self.is_one_folder
                )
                job(_rescan(folder), destination)

    def _transaction(
        self, output: str, folders: list[Folder]
    ) -> AbstractContextManager[Transaction]:
        must_be_fresh = self.resume_key is not None
        sources = [folder.target for folder in folders] if must_be_fresh else [self.root]
        key = f"({list(map(os.path.realpath, sources))!r}, {self.resume_key})"
        run = Run(self.command, self.run_id, digest_of_chunks([key.encode()]))
        return self._begin(output, run, fresh=must_be_fresh)

    def _begin(
        self, folder: str, run: Run, backup: bool = True, fresh: bool = False
    ) -> AbstractContextManager[Transaction]:
        return Transaction(folder, run, backup, fresh)

    def _is_new_output(self, transaction: Transaction) -> bool:
        return not transaction.has_run_before()

    def _claim(self, path: Path) -> None:
        """Raise if an output has traces. They have the same names, so they would pass for ours."""
        existing = Folder(path)
        if existing.kernel_files or existing.grouped_lists or existing.raw_lists:
            raise TracefixError(
                f"{path} is not empty, and holds other traces: name another folder for the output"
            )


def _rescan(folder: Folder) -> Folder:
    """Return the folder listed again, now that the lock keeps other writers out."""
    return Folder(folder.path, folder.named_file)
