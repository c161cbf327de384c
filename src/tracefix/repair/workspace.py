"""The stages that one kernel goes through while it is grouped and mended."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from tracefix.checker.engine import engine_for
from tracefix.config.rule_config import RuleConfig
from tracefix.findings import Finding
from tracefix.results import Change
from tracefix.rules.base import RepairOptions
from tracefix.storage.staging import write_temp_file
from tracefix.trace.containers import ContainerName, open_stream, write_container
from tracefix.trace.reader import read_trace_file
from tracefix.trace.trace_file import TraceFile
from tracefix.trace.tracer_stats import TracerStatsRow


@dataclass(frozen=True)
class RepairContext:
    """What holds for every kernel of a folder."""

    rule_config: RuleConfig
    options: RepairOptions
    # None in a dry run, which writes nothing.
    staging: str | None = None
    # For sorting one raw kernel, and where to spill beyond it.
    memory: int = 0
    tmp: str | None = None
    # `process`: group, and mend nothing but what `--salvage` does.
    grouping_only: bool = False
    container: ContainerName | None = None
    verify_raw: bool = False
    compressor_threads: int = 1


class Revision(NamedTuple):
    """The kernel as found, as grouped, or after a pass."""

    source: TraceFile
    findings: list[Finding]
    changes: list[Change]
    temp_file: str | None = None


class Workspace:
    """One kernel's open files and drafts, and what could not be done to it."""

    def __init__(self, order: RepairContext, stack: ExitStack) -> None:
        self.order, self.stack = order, stack
        self.engine = engine_for(order.rule_config)
        self.refusals: list[str] = []
        self._paths: list[str] = []

    def write(
        self,
        name: str,
        container: ContainerName,
        chunks: Iterable[bytes],
        row: TracerStatsRow | None,
    ) -> Revision:
        """Write a draft, and check it as it is on disk."""
        staging, threads = self.order.staging, self.order.compressor_threads
        assert staging is not None
        path = write_temp_file(
            staging, lambda file: write_container(file, container, chunks, threads)
        )
        self._paths.append(path)
        source = read_trace_file(name, self.stack.enter_context(open_stream(path, container)), row)
        return Revision(source, self.engine.check(source), [], path)

    def error_counts(self, version: Revision) -> Counter[str]:
        """Return how often each rule finds an error, whatever the user's settings turn off."""
        verifier = engine_for(self.order.rule_config.for_verification())
        findings = version.findings if verifier is self.engine else verifier.check(version.source)
        return Counter({each.rule: each.count for each in findings if each.severity == "error"})

    def refuse(self, why: str) -> None:
        if why not in self.refusals:
            self.refusals.append(why)

    def remove_all_but(self, kept: Revision) -> None:
        for path in self._paths:
            if path != kept.temp_file:
                os.unlink(path)
