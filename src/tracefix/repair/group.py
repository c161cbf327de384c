"""Grouping one kernel from its raw file, and finding out whether that file is then redundant."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from tracefix.checker.file_finding import FileFinding, errors
from tracefix.checker.repair_policy import differs_from_raw, is_fixed_by_regrouping, is_salvageable
from tracefix.parallel.progress import progress_meter
from tracefix.repair.workspace import Revision, Workspace
from tracefix.results import Change
from tracefix.rules.anomalies import has_syntax_errors
from tracefix.rules.compat.dropped_wait import DroppedWait
from tracefix.rules.compat.missing_trywait import MissingTrywait
from tracefix.rules.header_values import is_header_repair
from tracefix.rules.kernel.stale_kernel import StaleKernel
from tracefix.rules.lists.not_grouped import NotGrouped
from tracefix.rules.lost_waits import header_with_count, lost_waits
from tracefix.rules.policy import Policy
from tracefix.storage.staging import DISK_FULL, sync
from tracefix.trace import names
from tracefix.trace.containers import ContainerName, open_stream
from tracefix.trace.containers.stream import ByteStream, EncodeError
from tracefix.trace.digests import digest_of_chunks
from tracefix.trace.hashed_read import HashedRead
from tracefix.trace.kernel import Kernel
from tracefix.trace.origin import launch_difference
from tracefix.trace.raw import LateLineError, RawKernel, RawTotals
from tracefix.trace.reader import KernelFile
from tracefix.trace.trace_file import TraceFile, read_start

_REPLACED = "replaced {count} kernel{s} that may be from an earlier tracing run"
_EDITS_DROPPED = "earlier repairs and edits of those kernels are not carried over"


class SortDeferredError(Exception):
    """The kernel has to be sorted, and must wait for a task that has the memory for it."""


class Grouped(NamedTuple):
    """The revision that the fixes start from, and the file that it was made from."""

    # It is still raw if it cannot be grouped, and in a dry run.
    revision: Revision
    source: KernelFile
    is_from_raw: bool = False
    raw_is_redundant: bool = False
    # `RawTotals.lines_digest`, if it was grouped.
    lines_digest: int | None = None
    # The digest of the raw file, if reading it gave that.
    raw_digest: str | None = None


def needs_regrouping(existing: Revision) -> bool:
    """Return whether to group a kernel from its raw file although it has a grouped one."""
    return (
        not isinstance(existing.file, Kernel)
        or any(map(is_fixed_by_regrouping, existing.findings))
        or differs_from_raw(existing.findings)
    )


class RawGrouper:
    """Reads and sorts one raw file."""

    def __init__(self, file: KernelFile, workspace: Workspace) -> None:
        self._file, self._workspace, self._context = file, workspace, workspace.context
        self._first_read: HashedRead | None = None
        # The path of the grouped kernel, if it was written while the raw file was read.
        self._streamed: str | None = None

    def group(self) -> Grouped:
        """Return the grouped kernel or, if there can be none, the raw one with its findings."""
        raw, findings = self._read()
        ungrouped = Revision(raw, findings, [])
        grouped = self._write(raw, findings, raw.text.container, fallback=ungrouped)
        return grouped or Grouped(ungrouped, self._file, is_from_raw=True)

    def regroup(self, existing: Revision) -> Grouped | None:
        """Return the kernel as grouped again, or None if the existing one should stay."""
        container = existing.file.text.container
        raw, findings = self._read(container)
        if not _is_of_earlier_run(existing, raw):
            return self._write(raw, findings, container, fallback=existing)
        # A kernel of an earlier run must not take the place of one that this run lacks.
        stale = errors(existing.findings, Policy.OTHER_TRACING_RUN)
        ungrouped = Revision(raw, [*findings, *stale], [])
        grouped = self._write(raw, findings, container, fallback=ungrouped, replaces_stale=True)
        return grouped or Grouped(ungrouped, self._file, is_from_raw=True)

    def reproduces(self, kernel: TraceFile, path: str) -> bool:
        """Return whether grouping loses nothing and gives this kernel. If so, sync its file."""
        raw, _ = self._read(may_stream=False)
        if not (_loses_nothing(raw) and _is_parsable(kernel)):
            return False
        if digest_of_chunks(self._grouped_text(raw)) != digest_of_chunks(kernel.text.chunks()):
            return False
        sync(path)
        sync(os.path.dirname(path))
        return True

    def _write(
        self,
        raw: RawKernel,
        findings: list[FileFinding],
        container: ContainerName,
        fallback: Revision,
        replaces_stale: bool = False,
    ) -> Grouped | None:
        """Write the grouped kernel. Return None if it would be no better than `fallback`."""
        totals = raw.totals
        if totals is None or not self._is_worth_writing(raw, totals, findings, fallback):
            self._discard_streamed()
            return None
        container = self._context.container or container
        name = names.grouped_name(self._file.name, container)
        changes = [*_changes(name, totals), *_restored_waits(name, fallback)]
        if replaces_stale:
            changes.append(Change(StaleKernel.name, name, _REPLACED, accuracy=_EDITS_DROPPED))
        if self._context.staging is None:
            # A dry run does not group. The header would stay as it is, unless a flag replaces it.
            sets_header = is_header_repair(self._context.options)
            left = [] if sets_header else errors(findings, Policy.INVALIDATES_HEADER)
            return Grouped(Revision(raw, left, changes), self._file, is_from_raw=True)
        if totals.orphans:
            self._discard_streamed()  # It has the waits that must be dropped.
        workspace = self._workspace
        try:
            path = self._streamed or workspace.write_unchecked(container, self._grouped_text(raw))
            written = workspace.check_written(path, name, container, self._file.row)
            written = self._with_waits_confirmed(written)
        except EncodeError as error:
            workspace.add_notice(f"{self._file.name} cannot be written as {container}: {error}")
            return None
        return Grouped(
            written._replace(changes=changes),
            self._file,
            is_from_raw=True,
            raw_is_redundant=_loses_nothing(raw) and _is_parsable(written.file),
            lines_digest=totals.lines_digest,
            raw_digest=self._first_read.file_digest if self._first_read else None,
        )

    def _discard_streamed(self) -> None:
        if self._streamed:
            self._workspace.remove_temp_files()
            self._streamed = None

    def _with_waits_confirmed(self, written: Revision) -> Revision:
        """Return a newly grouped kernel, with a key in its header if it seems to lack waits.

        Grouping keeps every needed wait, but the harmless deletions can look like the others.
        """
        kernel = written.file
        if not (isinstance(kernel, Kernel) and lost_waits(kernel)):
            return written
        header = kernel.header
        text = chain([header_with_count(header, 0)], kernel.text.chunks(len(header.text)))
        return self._workspace.write(kernel.name, kernel.text.container, text, kernel.row)

    def _is_worth_writing(
        self, raw: RawKernel, totals: RawTotals, findings: list[FileFinding], fallback: Revision
    ) -> bool:
        if not all(map(is_salvageable, errors(findings, Policy.BLOCKS_LISTING))):
            return False
        return _is_complete(raw) or self._is_worth_salvaging(totals, findings, fallback)

    def _is_worth_salvaging(
        self, totals: RawTotals, findings: list[FileFinding], fallback: Revision
    ) -> bool:
        """Return whether `--salvage` would get more lines from an incomplete raw file."""
        if not self._context.options.salvage or errors(findings, Policy.CONTAINER_FAULT):
            return False
        existing = fallback.file
        if not isinstance(existing, Kernel):
            return totals.lines > 0
        # Salvaging may drop whole blocks of such a kernel. Only the record of a grouping then
        # shows that the rest comes from this raw file.
        if existing.header.tracer.has_clusters:
            return totals.lines >= existing.body.valid_lines
        return totals.lines > existing.body.valid_lines

    def _grouped_text(self, raw: RawKernel) -> Iterator[bytes]:
        if raw.totals and raw.totals.orphans:
            raw.drop_orphan_waits(self._context.memory.sort_bytes, self._spill_file().fileno())
        return raw.grouped()

    def _read(
        self, container: ContainerName | None = None, may_stream: bool = True
    ) -> tuple[RawKernel, list[FileFinding]]:
        """Read and check the raw file, and sort it unless that would be wasted.

        With `may_stream`, the grouped kernel may be written on the way, by default in the
        container of the raw file.
        """
        file, context, engine = self._file, self._context, self._workspace.engine
        if context.staging is not None and not context.may_sort:
            raise SortDeferredError
        # A file whose statistics row is unfinished is most likely truncated, so it is read first.
        is_doubtful = (
            file.row is not None and file.row.lines is None and not context.options.salvage
        )
        spill_error = None
        try:
            raw = self._open()
            if is_doubtful or context.staging is None:
                self._scan(raw)
            if context.staging is not None and not (is_doubtful and raw.truncation()):
                container = context.container or container or raw.text.container
                is_sorted = may_stream and self._stream(raw, container)
                spill_error = None if is_sorted else self._sort(raw)
        except OSError as error:
            return RawKernel(file.name, ByteStream()), [engine.unreadable_kernel(file, error)]
        if spill_error:
            raise OSError(spill_error.errno, spill_error.strerror, context.tmp) from spill_error
        return raw, engine.check(raw)

    def _open(self) -> RawKernel:
        """Read the header. The first pass over the lines continues that read, with its threads."""
        file, open_files = self._file, self._workspace.open_files
        text = open_files.enter_context(open_stream(file.path))
        read = open_files.enter_context(HashedRead(text, self._context.memory.compressor_threads))
        self._first_read = read
        return RawKernel(file.name, text, file.row, start=read_start(text, read.chunks))

    def _scan(self, raw: RawKernel) -> None:
        with progress_meter(self._file.size) as on_chunk:
            raw.scan(on_chunk)

    def _stream(self, raw: RawKernel, container: ContainerName) -> bool:
        """Sort the lines and, if thread blocks finish early, write them to `_streamed` meanwhile.

        Return False after any failure. `_sort` and `_write` then take one step at a time, and so
        can tell which file is at fault.
        """
        spill = self._spill_file()
        try:
            with progress_meter(self._file.size) as on_chunk:
                text = raw.sort_or_stream(self._context.memory.sort_bytes, spill.fileno(), on_chunk)
                if text is not None:
                    with spill, closing(text):
                        self._streamed = self._workspace.write_unchecked(container, text)
        except (LateLineError, EncodeError, OSError):
            spill.close()
            return False
        return True

    def _sort(self, raw: RawKernel) -> OSError | None:
        """Sort the lines. An error of the raw file is raised, and one of the spill is returned."""
        try:
            with progress_meter(self._file.size) as on_chunk:
                raw.sort(self._context.memory.sort_bytes, self._spill_file().fileno(), on_chunk)
        except OSError as error:
            if error.errno not in DISK_FULL:
                self._scan(raw)  # This needs no spill, so it fails only if the raw file does.
            return error
        return None

    def _spill_file(self) -> IO[bytes]:
        """Return a file that has no name, so that nothing is left however the command ends."""
        folder = self._context.tmp or self._context.staging
        return self._workspace.open_files.enter_context(TemporaryFile(dir=folder))


def _changes(name: str, totals: RawTotals) -> list[Change]:
    changes = [Change(NotGrouped.name, name, "grouped {count} raw kernel{s}")]
    if skipped := totals.misplaced + (1 if totals.ends_inside_line else 0):
        template = "skipped {count} unparsable or truncated raw line{s}"
        changes.append(Change(NotGrouped.name, name, template, skipped, removed=skipped))
    if totals.orphans:
        template = "dropped the waits on {count} mbarrier{s} that nothing in the kernel arrives at"
        changes.append(Change(NotGrouped.name, name, template, len(totals.orphans)))
    return changes


def _restored_waits(name: str, replaced: Revision) -> Iterator[Change]:
    for finding in replaced.findings:
        if finding.is_error and finding.rule in (DroppedWait.name, MissingTrywait.name):
            template = "restored {count} needed wait{s} from the raw file"
            yield Change(finding.rule, name, template, finding.times)


def _is_complete(raw: RawKernel) -> bool:
    """Return whether the tracer finished a raw file, and each of its lines belongs to a warp."""
    if raw.totals is None or raw.totals.misplaced or raw.truncation():
        return False
    return not (raw.container_error or raw.text.container_warning)


def _loses_nothing(raw: RawKernel) -> bool:
    """Return whether the grouped text has all of a raw file but what is dropped by design: the
    first line of each LDGSTS pair, and the waits that nothing could end."""
    if raw.totals is None or not _is_complete(raw):
        return False
    return not (raw.has_core_columns or raw.totals.comments or raw.text.trailing_bytes)


def _is_of_earlier_run(existing: Revision, raw: RawKernel) -> bool:
    """Return whether a grouped kernel is from an earlier tracing run than its raw file."""
    kernel = existing.file
    if not errors(existing.findings, Policy.TRUNCATION):
        return differs_from_raw(existing.findings)
    # A truncated kernel gets no other finding, so its header is compared here.
    if kernel.origin and kernel.origin.later_run:
        return True
    has_headers = kernel.header.layout and raw.header.layout
    return bool(has_headers and launch_difference(kernel.header, raw.header))


def _is_parsable(file: TraceFile) -> bool:
    return isinstance(file, Kernel) and not has_syntax_errors(file) and not file.container_error
