"""The stages that one kernel goes through while it is grouped and mended."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from tracefix.checker.engine import engine_for
from tracefix.config.rule_config import Profile
from tracefix.findings import Finding
from tracefix.results import Change
from tracefix.rules.base import RepairOptions
from tracefix.storage.staging import write_draft
from tracefix.trace.containers import open_text, write_text
from tracefix.trace.kernel import Source
from tracefix.trace.names import Container
from tracefix.trace.reader import source_of
from tracefix.trace.tracer_stats import Row


@dataclass(frozen=True)
class Order:
    """What holds for every kernel of a folder."""

    profile: Profile
    options: RepairOptions
    # None in a dry run, which writes nothing.
    staging: str | None = None
    # For sorting one raw kernel, and where to spill beyond it.
    memory: int = 0
    tmp: str | None = None
    # `process`: group, and mend nothing but what `--salvage` does.
    grouping_only: bool = False
    container: Container | None = None
    verify_raw: bool = False
    compressor_threads: int = 1


class Version(NamedTuple):
    """The kernel as found, as grouped, or after a pass."""

    source: Source
    findings: list[Finding]
    changes: list[Change]
    draft: str | None = None


class Drafts:
    """One kernel's open files and drafts, and what could not be done to it."""

    def __init__(self, order: Order, stack: ExitStack) -> None:
        self.order, self.stack = order, stack
        self.engine = engine_for(order.profile)
        self.refusals: list[str] = []
        self._paths: list[str] = []

    def write(
        self, name: str, container: Container, chunks: Iterable[bytes], row: Row | None
    ) -> Version:
        """Write a draft, and check it as it is on disk."""
        staging, threads = self.order.staging, self.order.compressor_threads
        assert staging is not None
        path = write_draft(staging, lambda file: write_text(file, container, chunks, threads))
        self._paths.append(path)
        source = source_of(name, self.stack.enter_context(open_text(path, container)), row)
        return Version(source, self.engine.check(source), [], path)

    def error_counts(self, version: Version) -> Counter[str]:
        """Return how often each rule finds an error, whatever the user's settings turn off."""
        verifier = engine_for(self.order.profile.for_verification())
        findings = version.findings if verifier is self.engine else verifier.check(version.source)
        return Counter({each.rule: each.count for each in findings if each.severity == "error"})

    def refuse(self, why: str) -> None:
        if why not in self.refusals:
            self.refusals.append(why)

    def remove_all_but(self, kept: Version) -> None:
        for path in self._paths:
            if path != kept.draft:
                os.unlink(path)
