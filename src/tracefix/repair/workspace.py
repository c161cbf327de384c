"""The open files and temporary files of one kernel while it is repaired."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple

from tracefix.checker.engine import engine_for
from tracefix.checker.file_finding import FileFinding
from tracefix.repair.context import RepairContext
from tracefix.results import Change
from tracefix.storage.staging import write_temp_file
from tracefix.trace.containers import ContainerName, open_stream, write_container
from tracefix.trace.reader import read_trace_file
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


class Workspace:
    """Writes and checks the revisions of one kernel, and collects its notices."""

    def __init__(self, context: RepairContext, open_files: ExitStack) -> None:
        self.context, self.open_files = context, open_files
        self.engine = engine_for(context.rule_config)
        self.notices: list[str] = []
        # The errors for changes that were asked for and not made.
        self.refusals: list[FileFinding] = []
        self._temp_paths: list[str] = []

    def write(
        self,
        name: str,
        container: ContainerName,
        chunks: Iterable[bytes],
        row: TracerStatsRow | None,
    ) -> Revision:
        """Write a temporary file, and check it as it is on disk."""
        staging, threads = self.context.staging, self.context.memory.compressor_threads
        assert staging is not None
        path = write_temp_file(
            staging, lambda file: write_container(file, container, chunks, threads)
        )
        self._temp_paths.append(path)
        text = self.open_files.enter_context(open_stream(path, container))
        written = read_trace_file(name, text, row)
        return Revision(written, self.engine.check(written), [], path)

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
