"""Grouping one kernel from its raw file: whether to, and whether the raw file is then spare."""

import os
from collections.abc import Iterator
from tempfile import TemporaryFile

from tracefix.checker.files import unreadable
from tracefix.checker.folders import differs_from_raw, errors_in, stale_findings
from tracefix.checker.repair_policy import REGROUPED_FOR
from tracefix.parallel.runner import progress_meter
from tracefix.repair.workspace import Revision, Workspace
from tracefix.results import Change
from tracefix.rules._shared import GRAMMAR_MARKS
from tracefix.rules.kernel.stale_kernel import StaleKernel
from tracefix.storage.staging import DISK_FULL, sync
from tracefix.trace import names
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import ByteStream, EncodeError
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.kernel import Kernel
from tracefix.trace.origin import launch_difference
from tracefix.trace.raw import RawKernel, RawTotals
from tracefix.trace.reader import KernelFile
from tracefix.trace.trace_file import TraceFile

_REPLACED = "replaced {count} kernel{s} that may be from an earlier tracing run"
_EDITS_DROPPED = "earlier repairs and edits of those kernels are not carried over"


class RawGrouper:
    def __init__(self, raw: KernelFile, workspace: Workspace) -> None:
        self._job, self._drafts, self._order = raw, workspace, workspace.order
        # The grouped file holds all that the raw one does.
        self.raw_is_redundant = False
        # Of the raw file, once it has been read.
        self.lines_digest: int | None = None

    def is_needed(self, found: Revision) -> bool:
        """Return whether to group the kernel although there is a grouped file."""
        is_damaged = not REGROUPED_FOR.isdisjoint(errors_in(found.findings))
        return (
            not isinstance(found.source, Kernel) or is_damaged or differs_from_raw(found.findings)
        )

    def grouped(self, found: Revision | None) -> Revision:
        """The kernel as grouped now. Failing that, the one found, or the raw with its findings."""
        read = self._read()
        raw, kept = read.source, found or read
        container = self._order.container or kept.source.text.container
        is_replacing = found is not None and _is_of_earlier_run(found, raw)
        if found and is_replacing:
            # A kernel of an earlier run must not stand in for one that this run lacks.
            kept = read._replace(findings=[*read.findings, *stale_findings(found.findings)])
        if not isinstance(raw, RawKernel) or raw.totals is None:
            return kept
        if not _is_whole(read) and not self._is_worth_salvaging(read, raw.totals, kept):
            return kept
        self.lines_digest = raw.totals.lines_digest
        name = names.grouped_name(self._job.name, container)
        changes = _changes(name, raw.totals)
        if is_replacing:
            changes.append(Change(StaleKernel.name, name, _REPLACED, accuracy=_EDITS_DROPPED))
        if self._order.staging is None:
            return Revision(raw, [], changes)
        try:
            version = self._drafts.write(name, container, self._grouped_text(raw), self._job.row)
        except EncodeError as error:
            self._drafts.refuse(f"{self._job.name} cannot be written as {container}: {error}")
            return kept
        if "missing-trywait" in errors_in(version.findings) & errors_in(kept.findings):
            return kept  # the raw file has no more waits than the grouped one
        self.raw_is_redundant = _loses_nothing(read) and _is_readable(version.source)
        return version._replace(changes=changes)

    def compare(self, kernel: TraceFile, path: str) -> None:
        """An earlier run's output may be the only copy if it is what grouping gives now."""
        read = self._read()
        if isinstance(read.source, RawKernel) and _loses_nothing(read) and _is_readable(kernel):
            now = digest_of_chunks(self._grouped_text(read.source))
            self.raw_is_redundant = now == digest_of_chunks(kernel.text.chunks())
        if self.raw_is_redundant:
            sync(path)
            sync(os.path.dirname(path))

    def _grouped_text(self, raw: RawKernel) -> Iterator[bytes]:
        if raw.totals and raw.totals.orphans:
            raw.drop_orphan_waits(self._order.memory, self._spill_file())
        return raw.grouped()

    def _is_worth_salvaging(self, read: Revision, totals: RawTotals, kept: Revision) -> bool:
        body = kept.source.body if isinstance(kept.source, Kernel) else None
        return (
            self._order.options.salvage
            and "bad-container" not in errors_in(read.findings)
            and totals.lines > (body.warp_instructions if body else 0)
        )

    def _read(self) -> Revision:
        job, order, engine = self._job, self._order, self._drafts.engine
        # Sorting a file that the tracer never finished would most likely be wasted.
        doubtful = job.row is not None and job.row.lines is None and not order.options.salvage
        try:
            text = self._drafts.stack.enter_context(open_stream(job.path))
            raw = RawKernel(job.name, text, job.row)
            if doubtful or order.staging is None:
                self._survey(raw)
            failure = None
            if order.staging is not None and not (doubtful and raw.truncation()):
                failure = self._sort(raw)
        except OSError as error:
            return Revision(RawKernel(job.name, ByteStream()), [unreadable(engine, job, error)], [])
        if failure:
            raise OSError(failure.errno, failure.strerror, order.tmp) from failure
        return Revision(raw, engine.check(raw), [])

    def _survey(self, raw: RawKernel) -> None:
        with progress_meter(self._job.size) as on_chunk:
            raw.scan(on_chunk)

    def _sort(self, raw: RawKernel) -> OSError | None:
        """An error of the raw file is raised; one of the spill, which is fatal, is returned."""
        try:
            with progress_meter(self._job.size) as on_chunk:
                raw.sort(self._order.memory, self._spill_file(), on_chunk)
        except OSError as error:
            if error.errno not in DISK_FULL:
                self._survey(raw)
            return error
        return None

    def _spill_file(self) -> int:
        """It has no name, so nothing is left behind however the command ends."""
        place = self._order.tmp or self._order.staging
        return self._drafts.stack.enter_context(TemporaryFile(dir=place)).fileno()


def _changes(name: str, totals: RawTotals) -> list[Change]:
    changes = [Change("not-grouped", name, "grouped {count} raw kernel{s}")]
    if left_out := totals.misplaced + totals.ends_inside_line:
        template = "left out {count} raw line{s} that had no place or no end"
        changes.append(Change("not-grouped", name, template, left_out, removed=left_out))
    if totals.orphans:
        template = "dropped the waits on {count} mbarrier{s} that nothing in the kernel arrives at"
        changes.append(Change("not-grouped", name, template, len(totals.orphans)))
    return changes


def _is_whole(raw: Revision) -> bool:
    """Any sign of a cut or a stray line takes the place of this finding."""
    return any(finding.rule == "not-grouped" for finding in raw.findings)


def _loses_nothing(raw: Revision) -> bool:
    """Return whether the grouped text has all of a raw file but what is dropped by design: the
    first line of each LDGSTS pair, and the waits that nothing could end."""
    source = raw.source
    if not (isinstance(source, RawKernel) and source.totals and _is_whole(raw)):
        return False
    return not (source.has_core_columns or source.totals.comments)


def _is_of_earlier_run(found: Revision, raw: TraceFile) -> bool:
    """A truncated kernel gets no other finding, so its header is compared here."""
    kernel = found.source
    if "truncated-kernel" not in errors_in(found.findings):
        return differs_from_raw(found.findings)
    if kernel.origin and kernel.origin.later_run:
        return True
    has_headers = kernel.header.layout and raw.header.layout
    return bool(has_headers and launch_difference(kernel.header, raw.header))


def _is_readable(source: TraceFile) -> bool:
    body = source.body if isinstance(source, Kernel) else None
    return (
        body is not None and not source.container_error and GRAMMAR_MARKS.isdisjoint(body.anomalies)
    )
