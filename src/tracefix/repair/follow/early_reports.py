"""Reporting the first problem of each kind while the GPU is still there to trace again."""

from collections.abc import Callable, Iterable

from tracefix.checker.conclusion import conclude
from tracefix.checker.file_finding import FileFinding
from tracefix.checker.verdicts import add_verdict
from tracefix.config.settings import BUILT_IN_ONLY
from tracefix.findings import Report
from tracefix.rules.kernel.cuda_graph import CudaGraph, emptied_by_graphs
from tracefix.rules.list_rebuilding import why_none_traced
from tracefix.trace.folder import Folder


class EarlyReports:
    """Passes each kind of finding or notice to a listener, the first time that it comes up."""

    def __init__(self, listener: Callable[[Report], None] | None, root: str) -> None:
        self._listener, self._root = listener, root
        self._reported: set[object] = set()

    def _is_first(self, kind: object) -> bool:
        is_first = kind not in self._reported
        self._reported.add(kind)
        return is_first

    def notice(self, kind: str, text: str) -> None:
        """Report a notice, unless one of this kind came before."""
        if self._listener and self._is_first(kind):
            self._listener(Report(notices=[text]))

    def findings(self, folder: Folder, findings: Iterable[FileFinding]) -> None:
        """Report the errors and warnings of which the rule and severity are new."""
        first = [
            finding
            for finding in findings
            if finding.is_reported
            and finding.severity != "note"
            and self._is_first((finding.rule, finding.severity))
        ]
        if self._listener and first:
            report = Report()
            checked = conclude(folder, BUILT_IN_ONLY, first, kernels=0, is_complete=False)
            add_verdict(report, checked, self._root)
            self._listener(report)

    def statistics(self, folder: Folder) -> None:
        """Report what only the statistics rows show, because no kernel is ever finished."""
        if (CudaGraph.name, "error") not in self._reported:
            self.findings(
                folder,
                (
                    FileFinding.error(CudaGraph, problem.file or stem, problem.message)
                    for stem, problem in emptied_by_graphs(folder).items()
                ),
            )
        # The row of a launch is unfinished while it runs, whether or not it is traced.
        counts = {row.lines for row in folder.rows.values()} - {None}
        if counts == {0} and not any(listing.kernels for listing in folder.raw_lists.values()):
            self.notice("untraced", f"{folder.path}: so far, {why_none_traced(folder)}")
