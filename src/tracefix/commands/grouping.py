"""Grouping one kernel from its raw file: whether to, and whether the raw file is then spare."""

import errno
import os
from tempfile import TemporaryFile

from tracefix.commands.drafts import Drafts, Version
from tracefix.commands.survey import Job, opened, unreadable
from tracefix.commands.verdicts import REGROUPED_FOR, errors_in
from tracefix.commands.workers import metered
from tracefix.repair.staging import digest_of_chunks, sync
from tracefix.results import Change
from tracefix.rules.common import GRAMMAR_MARKS
from tracefix.trace import names
from tracefix.trace.containers import open_text
from tracefix.trace.kernel import Kernel, Source
from tracefix.trace.raw import RawKernel, Survey
from tracefix.trace.text import NotCarriedError, Text

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Grouping:
    def __init__(self, raw: Job, drafts: Drafts) -> None:
        self._job, self._drafts, self._order = raw, drafts, drafts.order
        # The grouped file holds all that the raw one does.
        self.raw_is_spare = False

    def is_needed(self, found: Version, path: str) -> bool:
        """Although there is a grouped file, at that path."""
        kernel, order = found.source, self._order
        assert isinstance(kernel, Kernel)
        if kernel.body is None or not REGROUPED_FOR.isdisjoint(errors_in(found.findings)):
            return True
        # The program may have been traced again, into the same folder.
        if order.grouping_only and os.path.getmtime(self._job.path) > os.path.getmtime(path):
            with opened(self._job) as newer:
                return newer.header.layout not in (None, kernel.header.layout) or any(
                    finding.rule == "stats-mismatch" for finding in found.findings
                )
        return False

    def grouped(self, found: Version | None) -> Version:
        """The kernel as grouped now. Failing that, the one found, or the raw with its findings."""
        read = self._read()
        raw, kept = read.source, found or read
        if not isinstance(raw, RawKernel) or raw.survey is None:
            return kept
        if not _is_whole(read) and not self._is_worth_salvaging(read, raw.survey, kept):
            return kept
        container = self._order.container or kept.source.text.container
        name = names.grouped_name(self._job.name, container)
        changes = _changes(name, raw.survey)
        if self._order.staging is None:
            return Version(raw, [], changes)
        if raw.survey.orphans:
            raw.drop_orphan_waits(self._order.memory, self._spill_file())
        try:
            version = self._drafts.write(name, container, raw.grouped(), self._job.row)
        except NotCarriedError as error:
            self._drafts.refuse(f"{self._job.name} cannot be written as {container}: {error}")
            return kept
        if "missing-trywait" in errors_in(version.findings) & errors_in(kept.findings):
            return kept  # the raw file has no more waits than the grouped one
        self.raw_is_spare = len(changes) == 1 and _is_whole(read) and _is_readable(version.source)
        return version._replace(changes=changes)

    def compare(self, kernel: Source, path: str) -> None:
        """An earlier run's output may be the only copy if it is what grouping gives now."""
        read = self._read()
        if isinstance(read.source, RawKernel) and _is_whole(read) and _is_readable(kernel):
            now, earlier = map(digest_of_chunks, (read.source.grouped(), kernel.text.chunks()))
            self.raw_is_spare = now == earlier
        if self.raw_is_spare:
            sync(path)
            sync(os.path.dirname(path))

    def _is_worth_salvaging(self, read: Version, survey: Survey, kept: Version) -> bool:
        body = kept.source.body if isinstance(kept.source, Kernel) else None
        return (
            self._order.options.salvage
            and "bad-container" not in errors_in(read.findings)
            and survey.lines > (body.warp_instructions if body else 0)
        )

    def _read(self) -> Version:
        job, order, engine = self._job, self._order, self._drafts.engine
        # Sorting a file that the tracer never finished would most likely be wasted.
        doubtful = job.row is not None and job.row.lines is None and not order.options.salvage
        try:
            text = self._drafts.stack.enter_context(open_text(job.path))
            raw = RawKernel(job.name, text, job.row)
            if doubtful or order.staging is None:
                self._survey(raw)
            failure = None
            if order.staging is not None and not (doubtful and raw.why_cut()):
                failure = self._sort(raw)
        except OSError as error:
            return Version(Source(job.name, Text()), [unreadable(engine, job, error)], [])
        if failure:
            raise OSError(failure.errno, failure.strerror, order.tmp) from failure
        return Version(raw, engine.check(raw), [])

    def _survey(self, raw: RawKernel) -> None:
        with metered(self._job.size) as on_chunk:
            raw.read(on_chunk=on_chunk)

    def _sort(self, raw: RawKernel) -> OSError | None:
        """An error of the raw file is raised; one of the spill, which is fatal, is returned."""
        try:
            with metered(self._job.size) as on_chunk:
                raw.read(self._order.memory, self._spill_file(), on_chunk)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                self._survey(raw)
            return error
        return None

    def _spill_file(self) -> int:
        """It has no name, so nothing is left behind however the command ends."""
        place = self._order.tmp or self._order.staging
        return self._drafts.stack.enter_context(TemporaryFile(dir=place)).fileno()


def _changes(name: str, survey: Survey) -> list[Change]:
    changes = [Change("not-grouped", name, "grouped {count} raw kernel{s}")]
    if left_out := survey.misplaced + survey.ends_inside_line:
        template = "left out {count} raw line{s} that had no place or no end"
        changes.append(Change("not-grouped", name, template, left_out, removed=left_out))
    if survey.orphans:
        template = "dropped the waits on {count} mbarrier{s} that nothing in the kernel arrives at"
        changes.append(Change("not-grouped", name, template, len(survey.orphans)))
    return changes


def _is_whole(raw: Version) -> bool:
    """Any sign of a cut or a stray line takes the place of this finding."""
    return any(finding.rule == "not-grouped" for finding in raw.findings)


def _is_readable(source: Source) -> bool:
    body = source.body if isinstance(source, Kernel) else None
    return body is not None and not source.damage and GRAMMAR_MARKS.isdisjoint(body.marks)
