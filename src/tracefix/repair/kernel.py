"""The task of `repair` and `process`: group one kernel if need be, mend it, and stage it."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from tracefix.checker.files import named, unreadable
from tracefix.checker.folders import stale_findings
from tracefix.checker.plugins import PluginFailure
from tracefix.errors import TracefixError
from tracefix.findings import Finding
from tracefix.parallel.runner import progress_meter
from tracefix.repair.edits import ChangeCounter, EditedStream, Edits, OverlappingEditsError
from tracefix.repair.group import RawGrouper
from tracefix.repair.planner import Planner
from tracefix.repair.workspace import RepairContext, Revision, Workspace
from tracefix.results import Change
from tracefix.rules._salvage import Salvaged
from tracefix.rules.base import RefusedError
from tracefix.rules.plugin_error import PluginError
from tracefix.storage.staging import InputFile, Staged, copy_to_temp_file, stage
from tracefix.trace import names
from tracefix.trace.containers import ContainerName, open_stream
from tracefix.trace.containers.stream import CorruptContainerError, EncodeError
from tracefix.trace.digests import digest_of, digest_of_chunks
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.reader import KernelFile, open_kernel_file, read_trace_file


class KernelInputs(NamedTuple):
    # As the list has it.
    name: str
    grouped: KernelFile | None
    raw: KernelFile | None
    # The grouped file is not in the folder that is written, so it goes there even if sound.
    copy: bool = False

    @property
    def main(self) -> KernelFile:
        job = self.grouped or self.raw
        assert job is not None
        return job


@dataclass
class KernelResult:
    # The name that the list should give. None if there is no grouped file.
    name: str | None
    findings: list[Finding]
    changes: list[Change] = field(default_factory=list)
    staged: Staged | None = None
    # What was asked for and not done, and why.
    refusals: list[str] = field(default_factory=list)
    # The grouped file holds all that the raw one does.
    raw_is_redundant: bool = False


def mend_all(assignments: list[KernelInputs], order: RepairContext) -> list[KernelResult]:
    for place in filter(None, (order.staging, order.tmp)):
        if not os.path.isdir(place):
            raise TracefixError(
                f"{os.uname().nodename} cannot see {place}: it must be on a shared file system"
            )
    results = []
    for work in assignments:
        with ExitStack() as stack:
            results.append(_mend(work, Workspace(order, stack)))
    return results


def _mend(work: KernelInputs, workspace: Workspace) -> KernelResult:
    # A raw file that is only a dangling link is no reason to give up on the grouped one.
    if work.grouped and work.raw and not os.access(work.raw.path, os.R_OK):
        work = work._replace(raw=None)
    try:
        read_as = {job.path: os.stat(job.path) for job in (work.grouped, work.raw) if job}
        found = work.grouped and _found(work.grouped, workspace)
    except OSError as error:
        finding = unreadable(workspace.engine, work.main, error)
        return KernelResult(work.grouped and work.grouped.name, [finding])
    grouped, origin, raw_is_redundant, lines_digest = _grouped(work, found, workspace)
    if grouped.source.is_raw:
        planned = grouped.changes[0].file if grouped.changes else None
        findings = named(grouped.findings, grouped.source)
        workspace.remove_all_but(grouped._replace(temp_file=None))
        return KernelResult(planned, findings, grouped.changes, refusals=workspace.refusals)
    if grouped is found:
        grouped = _in_container(grouped, workspace)
    mended = _mended(grouped, workspace)
    if found and _would_replace_another(work, found, mended):
        workspace.refuse(
            f"{found.source.name} was left as it is: it would become {mended.source.name}, which "
            "is there already with other content"
        )
        mended = found
    is_as_grouped = mended is grouped
    workspace.remove_all_but(mended)
    staged = _staged(work, mended, workspace.order)
    if found and staged and origin is work.raw and _changes_nothing(work, staged):
        os.unlink(staged.path)
        # The kernel is what its raw file gives, whatever had been suspected.
        stale = stale_findings(found.findings)
        mended = found._replace(findings=[each for each in found.findings if each not in stale])
        staged = None
    if staged:
        copy = None if mended.temp_file else staged
        source = InputFile.read(origin.path, read_as[origin.path], copy)
        staged = staged.kernel_from(source._replace(lines_digest=lines_digest))
    findings = mended.findings
    if found and origin is not work.raw and not stale_findings(findings):
        # A draft is compared with no raw file or row, but it is as stale as its source.
        findings = [*stale_findings(found.findings), *findings]
    if not stale_findings(findings):
        _tell_of_earlier_raw_file(work.main, mended, workspace)
    return KernelResult(
        mended.source.name,
        named(findings, mended.source),
        mended.changes,
        staged,
        workspace.refusals,
        raw_is_redundant and is_as_grouped,
    )


def _tell_of_earlier_raw_file(job: KernelFile, version: Revision, workspace: Workspace) -> None:
    later_run = job.origin and job.origin.later_run
    if later_run and later_run.excludes(version.source.header):
        workspace.refuse(
            f"{version.source.name} stays listed because the raw list names it, but its raw file "
            "has the base addresses of an earlier tracing run. Was the later run copied in full?"
        )


def _found(job: KernelFile, workspace: Workspace) -> Revision | None:
    """None if the file is raw, whatever its name says."""
    source = workspace.stack.enter_context(open_kernel_file(job))
    if isinstance(source, RawKernel):
        return None
    with progress_meter(job.size) as on_chunk:
        return Revision(source, workspace.engine.check(source, on_chunk), [])


class _Grouped(NamedTuple):
    """The version to repair, and the file that it comes from."""

    version: Revision
    origin: KernelFile
    raw_is_redundant: bool = False
    # Set if that file is raw.
    lines_digest: int | None = None


def _grouped(work: KernelInputs, found: Revision | None, workspace: Workspace) -> _Grouped:
    if found is None:
        grouping = RawGrouper(work.main, workspace)
        version = grouping.grouped(None)
        is_spare = grouping.raw_is_redundant and not work.grouped
        return _Grouped(version, work.main, is_spare, grouping.lines_digest)
    if work.raw is None:
        return _Grouped(found, work.main)
    grouping = RawGrouper(work.raw, workspace)
    version = grouping.grouped(found) if grouping.is_needed(found) else found
    if version is not found:
        return _Grouped(version, work.raw, grouping.raw_is_redundant, grouping.lines_digest)
    if workspace.order.verify_raw:
        grouping.compare(found.source, work.main.path)
    return _Grouped(found, work.main, grouping.raw_is_redundant)


def _in_container(found: Revision, workspace: Workspace) -> Revision:
    """From the grouped file and not the raw, so that earlier repairs are kept."""
    kernel, container = found.source, workspace.order.container
    if (
        container in (None, kernel.text.container)
        or kernel.container_error
        or not workspace.order.staging
    ):
        return found
    assert container is not None
    name = names.grouped_name(kernel.name, container)
    try:
        written = workspace.write(name, container, kernel.text.chunks(), kernel.row)
    except EncodeError as error:
        workspace.refuse(f"{kernel.name} cannot be written as {container}: {error}")
        return found
    return written._replace(
        changes=[Change("convert", name, f"wrote {{count}} kernel{{s}} as {container}")]
    )


def _would_replace_another(work: KernelInputs, found: Revision, mended: Revision) -> bool:
    """Under its new name there may be a file that somebody has edited."""
    path = work.main.path.removesuffix(work.main.name) + mended.source.name
    if work.copy or path == work.main.path or not os.path.lexists(path):
        return False
    try:
        with open_stream(path) as text:
            theirs = digest_of_chunks(text.chunks())
        return all(
            theirs != digest_of_chunks(each.source.text.chunks()) for each in (mended, found)
        )
    except (OSError, CorruptContainerError):
        return True


def _mended(start: Revision, workspace: Workspace) -> Revision:
    order, name = workspace.order, start.source.name
    rules = workspace.engine.repairing_rules
    allowed = (rule for rule in rules if isinstance(rule, Salvaged) or not order.grouping_only)
    planner, versions = Planner(allowed, order.options), [start]
    try:
        while later := _next_pass(versions[-1], planner, workspace):
            versions.append(later)
    except PluginFailure as failure:
        finding = Finding(PluginError.name, "error", name, str(failure))
        return start._replace(findings=[*start.findings, finding])
    except (EncodeError, OverlappingEditsError) as error:
        workspace.refuse(f"{name} was left as it is: {error}")
        return start
    if worse := ", ".join(sorted(_new_errors(versions, workspace))):
        workspace.refuse(f"{name} was left as it is, since the repair would leave {worse}")
        return start
    return versions[-1]


def _new_errors(versions: list[Revision], workspace: Workspace) -> set[str]:
    """Return the rules whose errors a repair would add, given the kernel after each pass."""
    if len(versions) == 1:
        return set()
    before, after = workspace.error_counts(versions[0]), workspace.error_counts(versions[-1])
    if "truncated-kernel" in before:
        if incomplete := after.keys() & {"truncated-kernel", "bad-structure", "inst-count"}:
            return incomplete
        # Truncation hides every other error, so compare with the first complete version.
        later = map(workspace.error_counts, versions[1:])
        before = next(counts for counts in later if "truncated-kernel" not in counts)
    about_fit = {rule.name for rule in workspace.engine.repairing_rules if rule.kind == "fit"}
    return {name for name in after if name not in before or after[name] > before[name]} - about_fit


def _next_pass(version: Revision, planner: Planner, workspace: Workspace) -> Revision | None:
    kernel = version.source
    if not isinstance(kernel, Kernel):
        return None
    for make_edits in planner.passes(kernel, version.findings):
        edits = make_edits()
        try:
            first = next(edits, None)
        except RefusedError as refusal:
            workspace.refuse(f"{kernel.name}: {refusal}")
            continue
        if first:
            return _applied(
                version, first[1].container, chain([first], edits), make_edits, workspace
            )
    return None


def _applied(
    version: Revision,
    container: ContainerName | None,
    edits: Edits,
    again: Callable[[], Edits],
    workspace: Workspace,
) -> Revision:
    before = version.source
    name = names.grouped_name(before.name, container) if container else before.name
    ledger = ChangeCounter(name)
    # Only the first reading is counted.
    counted = [ledger.counting(edits)]
    text = EditedStream(
        before.text,
        lambda: counted.pop() if counted else again(),
        container or before.text.container,
    )
    if workspace.order.staging is None:
        source = read_trace_file(name, text, before.row)
        later = Revision(source, workspace.engine.check(source), [])
    else:
        later = workspace.write(name, text.container, text.chunks(), before.row)
    return later._replace(changes=version.changes + ledger.changes)


def _changes_nothing(work: KernelInputs, staged: Staged) -> bool:
    """As when a kernel that cannot be mended is grouped from its raw file once more."""
    there = work.main
    is_alike = (staged.name, os.path.getsize(staged.path)) == (there.name, there.size)
    return is_alike and not work.copy and staged.digest == digest_of(there.path)


def _staged(work: KernelInputs, version: Revision, order: RepairContext) -> Staged | None:
    temp_file = version.temp_file
    if temp_file is None and order.staging and work.grouped and work.copy:
        temp_file = copy_to_temp_file(order.staging, work.grouped.path)
    if temp_file is None:
        return None
    why = [f"{change.rule}: {change.what}" for change in version.changes] or ["copied"]
    return stage(version.source.name, temp_file, why, like=work.main.path)
