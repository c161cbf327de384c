"""The open files and temporary files of a kernel while it is repaired."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple, Self

from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding
from tracefix.parallel.progress import progress_meter
from tracefix.repair.context import RepairContext
from tracefix.repair.planner import FixingRules
from tracefix.results import Change
from tracefix.rules.salvage import SalvagedRule
from tracefix.storage.staging import syncing_meanwhile, write_temp_file
from tracefix.trace import limits
from tracefix.trace.containers import ContainerName, open_stream, write_container
from tracefix.trace.hashed_read import HashedRead
from tracefix.trace.reader import KernelFile, read_trace_file
from tracefix.trace.trace_file import TraceFile
from tracefix.trace.tracer_stats import TracerStatsRow


class Revision(NamedTuple):
    """A kernel as it was loaded, or as it is after a stage or a pass."""

    file: TraceFile
    findings: list[FileFinding]
    # Everything that has been done to it so far.
    changes: list[Change]
    # None if it is an input, or a dry run has not written it.
    temp_path: str | None = None
    # The digest of its file, if checking it gave that.
    digest: str | None = None


class Workspace:
    """Writes and checks the revisions of a kernel, and collects its notices.

    Each kernel needs a `with` block of its own, at whose end its files are closed.
    """

    def __init__(self, context: RepairContext) -> None:
        self.context, self.open_files = context, ExitStack()
        self.engine = engine_for(context.rule_config)
        rules = self.engine.rules_including_disabled
        if context.salvage_only:
            rules = [rule for rule in rules if isinstance(rule, SalvagedRule)]
        self.fixing_rules = FixingRules(rules, context.options)

    def __enter__(self) -> Self:
        self.notices: list[str] = []
        # The errors for changes that were asked for and not made.
        self.refusals: list[FileFinding] = []
        self._temp_paths: list[str] = []
        return self

    def __exit__(self, *_: object) -> None:
        self.open_files.close()

    def load(self, file: KernelFile) -> Revision | None:
        """Check a grouped file. Return None if its content is raw."""
        threads = self.context.memory.compressor_threads
        text = self.open_files.enter_context(open_stream(file.path, is_regular=file.size > 0))
        # A small file is read again for its digest in the few cases where that is needed.
        is_large = file.size >= limits.MIB or threads > 1
        read = self.open_files.enter_context(HashedRead(text, threads)) if is_large else None
        chunks = read.chunks if read else None
        kernel = read_trace_file(file.name, text, file.row, file.origin, chunks)
        if kernel.is_raw:
            return None
        with progress_meter(file.size) as on_chunk:
            findings = self.engine.check(kernel, on_chunk)
        return Revision(kernel, findings, [], digest=read.file_digest if read else None)

    def write(
        self,
        name: str,
        container: ContainerName,
        chunks: Iterable[bytes],
        row: TracerStatsRow | None,
    ) -> Revision:
        """Write a temporary file, and check it as it is on disk."""
        return self.check_written(self.write_unchecked(container, chunks), name, container, row)

    def write_unchecked(self, container: ContainerName, chunks: Iterable[bytes]) -> str:
        """Write a temporary file for `check_written`, and return its path."""
        staging, threads = self.context.staging, self.context.memory.compressor_threads
        assert staging is not None
        path = write_temp_file(
            staging, lambda file: write_container(file, container, chunks, threads)
        )
        self._temp_paths.append(path)
        return path

    def check_written(
        self, path: str, name: str, container: ContainerName, row: TracerStatsRow | None
    ) -> Revision:
        """Check a temporary file as it is on disk."""
        threads = self.context.memory.compressor_threads
        text = self.open_files.enter_context(open_stream(path, container))
        read = self.open_files.enter_context(HashedRead(text, threads))
        with syncing_meanwhile(path, threads):
            written = read_trace_file(name, text, row, chunks=read.chunks)
            findings = self.engine.check(written)
        return Revision(written, findings, [], path, read.file_digest)

    def add_notice(self, notice: str) -> None:
        """Add a notice, unless an earlier pass has added it."""
        if notice not in self.notices:
            self.notices.append(notice)

    def refuse(self, rule: str, file: str, reason: str) -> None:
        """Record that a rule's fix was not made. It is an error even if the kernel is valid."""
        self.add_notice(f"{file}: {reason}")
        self.refusals.append(FileFinding(rule, "error", file, reason))

    def remove_temp_files(self, keep: str | None = None) -> None:
        """Delete the temporary files, except for one."""
        for path in self._temp_paths:
            if path != keep:
                os.unlink(path)
        self._temp_paths = [keep] if keep else []
