"""The task of `repair` and `process`: group one kernel if need be, mend it, and stage it."""

import errno
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from tempfile import TemporaryFile
from typing import NamedTuple

from tracefix.commands.passes import Planner
from tracefix.commands.survey import Job, named, opened, source_of, unreadable
from tracefix.commands.verdicts import errors_in
from tracefix.commands.workers import metered
from tracefix.findings import Finding
from tracefix.repair.edits import DisorderError, EditedText, Edits, Ledger
from tracefix.repair.staging import (
    Staged,
    copy_draft,
    digest_of_chunks,
    fingerprint,
    seal,
    sync,
    write_draft,
)
from tracefix.results import Change
from tracefix.rules.common import GRAMMAR_MARKS
from tracefix.rules.contract import RefusedError, RepairOptions
from tracefix.rules.engine import Profile, engine_for
from tracefix.rules.plugins import PluginError, PluginFailure
from tracefix.rules.salvage import Salvaged
from tracefix.trace import names
from tracefix.trace.containers import open_text, write_text
from tracefix.trace.kernel import Kernel, Source
from tracefix.trace.names import Container
from tracefix.trace.raw import RawKernel
from tracefix.trace.text import NotCarriedError, Text

# What the raw file can restore.
_REGROUP_FOR = {"truncated-kernel", "bad-container", "missing-trywait"}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM)


@dataclass(frozen=True)
class Order:
    """What holds for every kernel of a folder."""

    profile: Profile
    options: RepairOptions
    # None in a dry run, which writes nothing.
    staging: str | None
    # For sorting one raw kernel, and where to spill beyond it.
    memory: int
    tmp: str | None = None
    # `process`: group, and mend nothing but what `--salvage` does.
    grouping_only: bool = False
    container: Container | None = None
    verify_raw: bool = False
    compressor_threads: int = 1


class Assignment(NamedTuple):
    # As the list has it.
    name: str
    grouped: Job | None
    raw: Job | None
    # The grouped file is not in the folder that is written, so it goes there even if sound.
    copy: bool = False


@dataclass
class Mended:
    # The name that the list should give. None if there is no grouped file.
    name: str | None
    findings: list[Finding]
    changes: list[Change] = field(default_factory=list)
    staged: Staged | None = None
    # What was asked for and not done, and why.
    refusals: list[str] = field(default_factory=list)
    # The grouped file holds all that the raw one does.
    raw_is_spare: bool = False


class _Version(NamedTuple):
    """The kernel at one stage: as found, as grouped, or after a pass."""

    source: Source
    findings: list[Finding]
    changes: list[Change]
    draft: str | None = None


def mend_all(assignments: list[Assignment], order: Order) -> list[Mended]:
    results = []
    for assignment in assignments:
        with ExitStack() as stack:
            results.append(_Mender(assignment, order, stack).run())
    return results


class _Mender:
    def __init__(self, assignment: Assignment, order: Order, stack: ExitStack) -> None:
        self._work, self._order, self._stack = assignment, order, stack
        self._engine = engine_for(order.profile)
        self._refusals: list[str] = []
        self._drafts: list[str] = []
        # The raw file, if the result was made from it.
        self._made_from_raw: Job | None = None
        self._raw_is_spare = False

    def run(self) -> Mended:
        job = self._work.grouped or self._work.raw
        assert job is not None
        try:
            read_as = {each.path: fingerprint(each.path) for each in (job, self._work.raw) if each}
            found = self._found(job) if self._work.grouped else None
        except OSError as error:
            return Mended(self._work.grouped and job.name, [unreadable(self._engine, job, error)])
        version = self._grouped(found) if self._needs_grouping(found) else found
        assert version is not None
        if not isinstance(version.source, Kernel):
            findings = named(version.findings, version.source)
            planned = version.changes[0].file if version.changes else None
            return Mended(planned, findings, version.changes, refusals=self._refusals)
        if self._order.verify_raw and self._work.raw and version is found:
            self._compare_with_raw(version.source, self._work.raw)
        mended = self._mended(version)
        staged = self._staged(mended)
        origin = (self._made_from_raw or job).path
        for draft in self._drafts:
            if not staged or draft != staged.path:
                os.unlink(draft)
        return Mended(
            mended.source.name,
            named(mended.findings, mended.source),
            mended.changes,
            staged and staged._replace(source=(origin, read_as[origin])),
            self._refusals,
            self._raw_is_spare and mended is version,
        )

    def _found(self, job: Job) -> _Version:
        source = self._stack.enter_context(opened(job))
        if isinstance(source, RawKernel):
            return _Version(source, [], [])
        with metered(job.size) as on_chunk:
            return _Version(source, self._engine.check(source, on_chunk), [])

    def _needs_grouping(self, found: _Version | None) -> bool:
        if found is None or not isinstance(found.source, Kernel):
            return True
        grouped, raw, order = self._work.grouped, self._work.raw, self._order
        if raw is None or grouped is None:
            return False
        if found.source.body is None or not _REGROUP_FOR.isdisjoint(errors_in(found.findings)):
            return True
        if order.container not in (None, found.source.text.container):
            return True
        # The program may have been traced again, into the same folder.
        if order.grouping_only and os.path.getmtime(raw.path) > os.path.getmtime(grouped.path):
            with opened(raw) as newer:
                return newer.header.layout not in (None, found.source.header.layout) or (
                    "stats-mismatch" in {finding.rule for finding in found.findings}
                )
        return False

    def _grouped(self, found: _Version | None) -> _Version:
        """The kernel grouped from its raw file, or else the best account of why not."""
        is_grouped = found is not None and isinstance(found.source, Kernel)
        job = self._work.raw if is_grouped or found is None else self._work.grouped
        assert job is not None
        raw, findings = self._read_raw(job)
        kept = found if found and is_grouped else _Version(raw, findings, [])
        if not isinstance(raw, RawKernel) or raw.survey is None:
            return kept
        if not _is_whole(findings):
            held = (
                kept.source.body.warp_instructions
                if isinstance(kept.source, Kernel) and kept.source.body
                else 0
            )
            if (
                not self._order.options.salvage
                or "bad-container" in errors_in(findings)
                or raw.survey.lines <= held
            ):
                return kept
        container = self._order.container or (
            kept.source.text.container if is_grouped else raw.text.container
        )
        name = names.grouped_name(job.name, container)
        changes = [Change("not-grouped", name, "grouped {count} raw kernel{s}")]
        if left_out := raw.survey.misplaced + raw.survey.ends_inside_line:
            template = "left out {count} raw line{s} that had no place or no end"
            changes.append(Change("not-grouped", name, template, left_out, removed=left_out))
        if self._order.staging is None:
            return _Version(raw, [], changes)
        if raw.survey.orphans:
            raw.drop_orphan_waits(self._order.memory, self._spill_file())
            template = (
                "dropped the waits on {count} mbarrier{s} that nothing in the kernel arrives at"
            )
            changes.append(Change("not-grouped", name, template, len(raw.survey.orphans)))
        return self._checked_grouping(
            raw, job, _Version(raw, findings, changes), kept, name, container
        )

    def _checked_grouping(
        self,
        raw: RawKernel,
        job: Job,
        read: _Version,
        kept: _Version,
        name: str,
        container: Container,
    ) -> _Version:
        try:
            version = self._written(name, container, raw.grouped(), read.changes, job)
        except NotCarriedError as error:
            self._refusals.append(f"{job.name} cannot be written as {container}: {error}")
            return kept
        errors = errors_in(version.findings)
        if "missing-trywait" in errors & errors_in(kept.findings):
            return kept  # the raw file has no more waits than the grouped one
        self._made_from_raw = job
        is_lossless = len(read.changes) == 1 and _is_whole(read.findings)
        self._raw_is_spare = is_lossless and _is_readable(version.source)
        return version

    def _read_raw(self, job: Job) -> tuple[Source, list[Finding]]:
        try:
            raw = RawKernel(job.name, self._stack.enter_context(open_text(job.path)), job.row)
            # Sorting a file that the tracer never finished would most likely be wasted.
            doubtful = (
                job.row is not None and job.row.lines is None and not self._order.options.salvage
            )
            with metered(job.size) as on_chunk:
                if doubtful or self._order.staging is None:
                    raw.read(on_chunk=on_chunk)
                if self._order.staging is not None and not (doubtful and raw.why_cut()):
                    raw.read(self._order.memory, self._spill_file(), on_chunk)
        except OSError as error:
            if error.errno in _NO_ROOM or error.filename not in (None, job.path):
                raise
            return Source(job.name, Text()), [unreadable(self._engine, job, error)]
        return raw, self._engine.check(raw)

    def _spill_file(self) -> int:
        """It has no name, so nothing is left behind however the command ends."""
        return self._stack.enter_context(
            TemporaryFile(dir=self._order.tmp or self._order.staging)
        ).fileno()

    def _compare_with_raw(self, kernel: Kernel, job: Job) -> None:
        """An earlier run's output may be the only copy if it is what grouping gives now."""
        raw, findings = self._read_raw(job)
        if isinstance(raw, RawKernel) and _is_whole(findings) and _is_readable(kernel):
            self._raw_is_spare = digest_of_chunks(raw.grouped()) == digest_of_chunks(
                kernel.text.chunks()
            )
        if self._raw_is_spare and self._work.grouped:
            sync(self._work.grouped.path)

    def _written(
        self,
        name: str,
        container: Container,
        chunks: Iterable[bytes],
        changes: list[Change],
        job: Job,
    ) -> _Version:
        """Write a draft, and check it as it is on disk."""
        assert self._order.staging is not None
        threads = self._order.compressor_threads
        draft = write_draft(
            self._order.staging, lambda file: write_text(file, container, chunks, threads)
        )
        self._drafts.append(draft)
        source = source_of(name, self._stack.enter_context(open_text(draft, container)), job.row)
        return _Version(source, self._engine.check(source), changes, draft)

    def _mended(self, start: _Version) -> _Version:
        rules = self._engine.rules.values()
        planner = Planner(
            (rule for rule in rules if isinstance(rule, Salvaged) or not self._order.grouping_only),
            self._order.options,
        )
        version = start
        try:
            while later := self._next_pass(version, planner):
                version = later
        except PluginFailure as failure:
            finding = Finding(PluginError.name, "error", start.source.name, str(failure))
            return start._replace(findings=[*start.findings, finding])
        except (NotCarriedError, DisorderError) as error:
            self._refusals.append(f"{start.source.name} was left as it is: {error}")
            return start
        if worse := self._harm(start, version):
            self._refusals.append(
                f"{start.source.name} was left as it is, since the repair would leave {worse}"
            )
            return start
        return version

    def _harm(self, before: _Version, after: _Version) -> str:
        """The damage that a repair would add. A cut file may hide any, so it need only be whole."""
        if after is before:
            return ""
        old, new = errors_in(before.findings), errors_in(after.findings)
        rules = self._engine.rules
        if "truncated-kernel" in old:
            return ", ".join(new & {"truncated-kernel", "bad-structure", "inst-count"})
        return ", ".join(
            sorted(name for name in new - old if name not in rules or rules[name].kind != "fit")
        )

    def _next_pass(self, version: _Version, planner: Planner) -> _Version | None:
        kernel = version.source
        if not isinstance(kernel, Kernel):
            return None
        for make_edits in planner.passes(kernel, version.findings):
            edits = make_edits()
            try:
                first = next(edits, None)
            except RefusedError as refusal:
                self._refusals = [*dict.fromkeys([*self._refusals, f"{kernel.name}: {refusal}"])]
                continue
            if first:
                container = first[1].container
                name = names.grouped_name(kernel.name, container) if container else kernel.name
                return self._applied(version, name, container, chain([first], edits), make_edits)
        return None

    def _applied(
        self,
        version: _Version,
        name: str,
        container: Container | None,
        edits: Edits,
        again: Callable[[], Edits],
    ) -> _Version:
        before, ledger = version.source, Ledger(name)
        counted = [ledger.counting(edits)]
        text = EditedText(
            before.text,
            lambda: counted.pop() if counted else again(),
            container or before.text.container,
        )
        if self._order.staging is None:
            source = source_of(name, text, before.row)
            findings = self._engine.check(source)
            return _Version(source, findings, version.changes + ledger.changes)
        job = Job(name, "", 0, before.row)
        written = self._written(name, text.container, text.chunks(), version.changes, job)
        return written._replace(changes=version.changes + ledger.changes)

    def _staged(self, version: _Version) -> Staged | None:
        grouped, raw, staging = self._work.grouped, self._made_from_raw, self._order.staging
        draft = version.draft
        if draft is None and staging and grouped and self._work.copy:
            draft = copy_draft(staging, grouped.path)
        if draft is None:
            return None
        why = [f"{change.rule}: {change.what}" for change in version.changes] or ["copied"]
        like = grouped or raw
        return seal(version.source.name, draft, why, like and like.path)._replace(
            needs=raw and raw.path
        )


def _is_whole(findings: list[Finding]) -> bool:
    """Of a raw kernel: any sign of a cut or a stray line takes the place of this finding."""
    return any(finding.rule == "not-grouped" for finding in findings)


def _is_readable(source: Source) -> bool:
    body = source.body if isinstance(source, Kernel) else None
    return body is not None and not source.damage and GRAMMAR_MARKS.isdisjoint(body.marks)
