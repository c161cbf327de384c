"""Writing in folders that the tracer is still writing in, for `process --follow`.

The command runs a plan many times. Each folder's transaction stays open from its first change to
the command's end, so that the lock is held throughout and one `undo` covers everything.
"""

import os
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from tracefix.storage.journal import Journal, Run
from tracefix.storage.transaction import Transaction
from tracefix.writing.output_plan import OutputPlan


class _TransactionBesideTracer(Transaction):
    """A transaction whose caller keeps away from the kernels that are still being written."""

    def _refuse_other_writers(self) -> None:
        pass

    def _was_traced_again(self, journal: Journal) -> bool:
        """New kernels and statistics are expected here, but not a change to a grouped raw file."""
        if journal.run.command != self._run.command:
            return super()._was_traced_again(journal)
        return any(
            os.path.exists(path := record.path_of(source))
            and os.stat(path).st_ctime_ns != source.ctime_ns
            for record in journal.records
            for source in record.sources
            if source.lines_digest is not None
        )

    def renew_snapshot(self) -> None:
        """Record the folder as it is now in the journal."""
        if self._journal and self.staging:
            self._journal.renew_snapshot(self.staging)


class OpenTransactions(ExitStack):
    """The transactions of one command, which all end with the `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self._by_folder: dict[str, _TransactionBesideTracer] = {}
        # Whether `-o DIR` was new to the command, and the folders in it that were found unused.
        self.is_new_output: bool | None = None
        self.claimed: set[Path] = set()

    def of(self, folder: str, run: Run, backup: bool, fresh: bool) -> Transaction:
        """Return a folder's transaction, which begins at the first call."""
        real_path = os.path.realpath(folder)
        if real_path not in self._by_folder:
            transaction = _TransactionBesideTracer(folder, run, backup, fresh)
            self._by_folder[real_path] = self.enter_context(transaction)
        return self._by_folder[real_path]

    def renew_snapshots(self) -> None:
        """Record all that the tracer has written, or `undo` would take it for a later run."""
        for transaction in self._by_folder.values():
            transaction.renew_snapshot()


@dataclass(frozen=True)
class FollowingPlan(OutputPlan):
    """A plan that leaves its transactions open. A `dataclasses.replace` of it searches again."""

    transactions: OpenTransactions = field(kw_only=True)

    def _begin(
        self, folder: str, run: Run, backup: bool = True, fresh: bool = False
    ) -> AbstractContextManager[Transaction]:
        return nullcontext(self.transactions.of(folder, run, backup, fresh))

    def _is_new_output(self, transaction: Transaction) -> bool:
        if self.transactions.is_new_output is None:
            self.transactions.is_new_output = super()._is_new_output(transaction)
        return self.transactions.is_new_output

    def _claim(self, path: Path) -> None:
        if path not in self.transactions.claimed:
            super()._claim(path)
            self.transactions.claimed.add(path)
