"""Choosing where each folder of a writing command goes, and running the command there."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tracefix.checker.folders import add_verdict, list_findings
from tracefix.config.settings import BUILT_IN_ONLY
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

_Job = Callable[[Folder, Destination], None]


@dataclass(frozen=True)
class OutputPlan:
    command: str
    path: PathLike | None
    output: PathLike | None = None
    dry_run: bool = False
    backup: bool = True
    # What makes this the same command again, if the output must be empty. See `Transaction`.
    resume_key: object = None
    run_id: str = field(default_factory=lambda: os.urandom(16).hex())

    @property
    def root(self) -> str:
        """The folder that was given, or that holds the file that was given."""
        path = Path(default_path() if self.path is None else self.path)
        return str(path if path.is_dir() else path.parent)

    @cached_property
    def _tree(self) -> Tree:
        if self.path is not None and not self.dry_run and not os.path.lexists(self.path):
            recover(self.root)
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
        return [str(folder.path) for folder in self._tree.folders] == [self.root]

    def run(self, folders: list[Folder], job: _Job) -> Result:
        """Run the job on these folders, and report on the others that the tree has."""
        result = Result(dry_run=self.dry_run)
        if self.output is not None and folders:
            self._run_into(os.fspath(self.output), folders, job, result)
        else:
            # A folder that is only linked into the tree may be refused, so those come last.
            for folder in sorted(folders, key=lambda each: not is_below(each.path, self.root)):
                self._run_in_place(folder, job, result)
        done = {folder.path for folder in folders}
        for folder in self._tree.folders:
            if folder.path not in done:
                self._report_passed_over(folder, result)
        result.report.notices += self._tree.notices()
        return result

    def _report_passed_over(self, folder: Folder, result: Result) -> None:
        findings = list_findings(folder, BUILT_IN_ONLY, {})
        if any(finding.severity == "error" for finding in findings):
            add_verdict(result.report, folder, self.root, BUILT_IN_ONLY, findings, 0, {})
        else:
            result.report.notices.append(f"{folder.path} has nothing to {self.command}")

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
            with Transaction(place, Run(self.command, self.run_id), self.backup) as transaction:
                refusal = transaction.refusal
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
        fresh = self.resume_key is not None
        sources = [each.target for each in folders] if fresh else [self.root]
        key = repr(([os.path.realpath(source) for source in sources], self.resume_key))
        run = Run(self.command, self.run_id, digest_of_chunks([key.encode()]))
        return Transaction(output, run, fresh=fresh)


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
