"""Repairing one kernel, in five stages: load, group, convert, apply fixes, verify and stage.

`process` takes the same path, with `RepairContext.salvage_only`. Nothing here changes the trace
folder: the result is a temporary file, which the command's own process commits.
"""

import os
from collections.abc import Iterable

from tracefix.checker.file_finding import FileFinding, errors, with_kernel_name
from tracefix.errors import TracefixError
from tracefix.repair.context import KernelInputs, KernelResult, RepairContext
from tracefix.repair.fixes import apply_fixes, verified
from tracefix.repair.group import Grouped, RawGrouper, SortDeferredError, needs_regrouping
from tracefix.repair.workspace import Revision, Workspace
from tracefix.rules.policy import Policy
from tracefix.storage.output import conversion_change, journal_reasons
from tracefix.storage.staging import InputFile, Staged, Stager
from tracefix.trace import names
from tracefix.trace.containers import PLAIN_TEXT, open_stream
from tracefix.trace.containers.stream import ByteStream, CorruptContainerError, EncodeError
from tracefix.trace.digests import digest_of, digest_of_chunks
from tracefix.trace.reader import open_kernel_file
from tracefix.trace.trace_file import TraceFile


def repair_batch(batch: list[KernelInputs], context: RepairContext) -> list[KernelResult | None]:
    """Repair some kernels, as one task. One that must wait for memory to sort in gives None."""
    for folder in filter(None, (context.staging, context.tmp)):
        if not os.path.isdir(folder):
            raise TracefixError(
                f"{os.uname().nodename} cannot see {folder}: it must be on a shared file system"
            )
    results: list[KernelResult | None] = []
    workspace = Workspace(context)
    with Stager(context.staging, len(batch)) as stager:
        for inputs in batch:
            try:
                with workspace:
                    results.append(_KernelRepair(inputs, workspace, stager).run())
            except SortDeferredError:
                results.append(None)
    return results


def repaired_text(inputs: KernelInputs, workspace: Workspace) -> ByteStream:
    """Return the text of a grouped kernel with its fixes applied, in a dry run."""
    file = workspace.open_files.enter_context(open_kernel_file(inputs.main))
    start = Revision(file, workspace.engine.check(file), [])
    return apply_fixes(start, workspace)[-1].file.text


class _KernelRepair:
    """The repair of one kernel."""

    def __init__(self, inputs: KernelInputs, workspace: Workspace, stager: Stager) -> None:
        # A raw file that is only a broken link is no reason to give up on the grouped one.
        if inputs.grouped and inputs.raw and not os.access(inputs.raw.path, os.R_OK):
            inputs = inputs._replace(raw=None)
        self._inputs, self._workspace, self._context = inputs, workspace, workspace.context
        self._main, self._stager = inputs.main, stager
        # Taken before the files are read, so that the commit notices any change since.
        self._status_by_path: dict[str, os.stat_result] = {}

    def run(self) -> KernelResult:
        """Take the kernel through the five stages."""
        try:
            existing = self._load()
        except OSError as error:
            return self._result_if_unreadable(error)
        grouped = self._group(existing)
        if grouped.revision.file.is_raw:
            return self._result_if_still_raw(grouped.revision)
        converted = self._convert(grouped)
        revisions = apply_fixes(converted, self._workspace)
        return self._verify_and_stage(existing, grouped, revisions)

    def _load(self) -> Revision | None:
        """Check the grouped file. Return None if there is none, or if its content is raw."""
        grouped, raw = self._inputs.grouped, self._inputs.raw
        self._status_by_path = {file.path: os.stat(file.path) for file in (grouped, raw) if file}
        return self._workspace.load(grouped) if grouped else None

    def _group(self, existing: Revision | None) -> Grouped:
        """Group the raw file if there is no grouped kernel, or if that is the way to fix it."""
        inputs = self._inputs
        if existing is None:
            grouped = RawGrouper(self._main, self._workspace).group()
            # If the raw text had a grouped file's name, any raw file beside it was not read.
            return grouped._replace(raw_is_redundant=False) if inputs.grouped else grouped
        if inputs.raw is None:
            return Grouped(existing, self._main)
        grouper = RawGrouper(inputs.raw, self._workspace)
        if needs_regrouping(existing) and (regrouped := grouper.regroup(existing)):
            return regrouped
        is_redundant = self._context.verify_raw and grouper.reproduces(
            existing.file, self._main.path
        )
        return Grouped(existing, self._main, raw_is_redundant=is_redundant)

    def _convert(self, grouped: Grouped) -> Revision:
        """Write an existing kernel in the container that was asked for.

        It is made from the grouped file and not from the raw one, so that earlier repairs are kept.
        """
        revision, container = grouped.revision, self._context.container
        file = revision.file
        if grouped.is_from_raw or container is None or container == file.text.container:
            return revision
        if file.container_error or not self._context.writes_files:
            return revision
        name = names.grouped_name(file.name, container)
        try:
            written = self._workspace.write(name, container, file.text.chunks(), file.row)
        except EncodeError as error:
            self._workspace.add_notice(f"{file.name} cannot be written as {container}: {error}")
            return revision
        return written._replace(changes=[conversion_change(name, container)])

    def _verify_and_stage(
        self, existing: Revision | None, grouped: Grouped, revisions: list[Revision]
    ) -> KernelResult:
        """Keep the last revision if it does no harm, and make it ready for the commit."""
        final = existing if revisions[-1] is existing else self._verify(existing, revisions)
        self._workspace.remove_temp_files(keep=final.temp_path)
        raw_is_redundant = grouped.raw_is_redundant and final is revisions[0]
        if existing and grouped.is_from_raw and self._equals_input(final):
            self._workspace.remove_temp_files()
            return self._result_if_confirmed(existing, raw_is_redundant)
        if (
            existing
            and final is not existing
            and not (grouped.is_from_raw or _stale(final.findings))
        ):
            # A temporary file is compared with no raw file, but it is as stale as its source.
            final = final._replace(findings=[*_stale(existing.findings), *final.findings])
        return self._result(final, self._stage(final, grouped), raw_is_redundant)

    def _verify(self, existing: Revision | None, revisions: list[Revision]) -> Revision:
        """Return the revision to keep: the last, unless it adds errors or takes another's name."""
        final = verified(revisions, self._workspace)
        if existing and self._would_replace_another_file(existing, final):
            self._workspace.add_notice(
                f"{existing.file.name} was not changed: it would become {final.file.name}, "
                "which already exists with other content"
            )
            return existing
        return final

    def _result(
        self, final: Revision, staged: Staged | None, raw_is_redundant: bool
    ) -> KernelResult:
        self._warn_of_earlier_raw_file(final)
        refusals = self._workspace.refusals
        return KernelResult(
            name=final.file.name,
            findings=with_kernel_name(final.findings, final.file),
            changes=final.changes,
            staged=staged,
            notices=self._workspace.notices,
            raw_is_redundant=raw_is_redundant,
            refusal=refusals[0] if refusals and not errors(final.findings) else None,
        )

    def _result_if_confirmed(self, existing: Revision, raw_is_redundant: bool) -> KernelResult:
        """Return the result of a kernel that its raw file reproduces, which is thus not stale."""
        stale = _stale(existing.findings)
        findings = [finding for finding in existing.findings if finding not in stale]
        return self._result(existing._replace(findings=findings), None, raw_is_redundant)

    def _result_if_unreadable(self, error: OSError) -> KernelResult:
        grouped = self._inputs.grouped
        finding = self._workspace.engine.unreadable_kernel(self._main, error)
        return KernelResult(grouped.name if grouped else None, [finding])

    def _result_if_still_raw(self, raw: Revision) -> KernelResult:
        """Return the result of a kernel that cannot be grouped, or that a dry run would group."""
        self._workspace.remove_temp_files()
        return KernelResult(
            name=raw.changes[0].file if raw.changes else None,
            findings=with_kernel_name(raw.findings, raw.file),
            changes=raw.changes,
            notices=self._workspace.notices,
            is_checked=not raw.changes,
        )

    def _would_replace_another_file(self, existing: Revision, final: Revision) -> bool:
        """Return whether the kernel's new name belongs to a file that someone may have edited."""
        main = self._main
        path = main.path.removesuffix(main.name) + final.file.name
        if self._inputs.must_copy or path == main.path or not os.path.lexists(path):
            return False
        try:
            with open_stream(path) as text:
                theirs = digest_of_chunks(text.chunks())
            ours = (digest_of_chunks(revision.file.text.chunks()) for revision in (final, existing))
            return theirs not in ours
        except (OSError, CorruptContainerError):
            return True

    def _stage(self, final: Revision, grouped: Grouped) -> Staged | None:
        """Stage the revision's file, or a copy for an output. Return None if there is neither."""
        inputs, name, why = self._inputs, final.file.name, journal_reasons(final.changes)
        like = self._status_by_path[self._main.path]
        # Unless it is from a raw file, the first revision is the source.
        source_digest = grouped.raw_digest if grouped.is_from_raw else grouped.revision.digest
        if final.temp_path:
            staged = self._stager.stage(name, final.temp_path, why, like, final.digest)
        elif self._context.writes_files and inputs.grouped and inputs.must_copy:
            staged = self._stager.stage_copy(name, _stored_bytes(final.file, like), why, like)
            source_digest = staged.digest
        else:
            return None
        # `undo` needs the digest of the source as proof that it may delete the file.
        path = grouped.source.path
        source = InputFile.read(path, self._status_by_path[path], source_digest)
        if grouped.lines_digest is not None:
            source = source._replace(lines_digest=grouped.lines_digest)
        return staged.as_kernel_from(source)

    def _equals_input(self, final: Revision) -> bool:
        """Return whether a revision's file is the very file that is already there."""
        main, path = self._main, final.temp_path
        if path is None or self._inputs.must_copy:
            return False
        is_alike = (final.file.name, os.path.getsize(path)) == (main.name, main.size)
        return is_alike and digest_of(path) == digest_of(main.path)

    def _warn_of_earlier_raw_file(self, final: Revision) -> None:
        file, origin = final.file, self._main.origin
        later_run = origin and origin.later_run
        if later_run and not _stale(final.findings) and later_run.excludes(file.header):
            self._workspace.add_notice(
                f"{file.name} stays listed because the raw list names it, "
                "but its raw file has the base addresses of an earlier tracing run. "
                "Was the later run copied in full?"
            )


def _stored_bytes(file: TraceFile, status: os.stat_result) -> Iterable[bytes]:
    """Return the bytes of an open file. Those of a small plain one were read with its header."""
    is_read = file.text.container == PLAIN_TEXT.name and len(file.head) == status.st_size
    return [file.head] if is_read else file.text.stored_chunks()


def _stale(findings: list[FileFinding]) -> list[FileFinding]:
    return errors(findings, Policy.OTHER_TRACING_RUN)
