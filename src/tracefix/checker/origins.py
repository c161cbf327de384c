"""Giving each kernel's job what `stale-kernel` compares it with."""

from functools import cached_property

from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.provenance import Origin, RecordedGrouping
from tracefix.trace.reader import KernelFile, kernel_file_in


class Origins:
    """The raw files and rows of one folder. The grouped files are there too, or in an output."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    @cached_property
    def _groupings(self) -> dict[str, RecordedGrouping]:
        # Loaded late, because `check` needs the journals only where raw files were kept.
        from tracefix.storage.groupings import recorded_groupings

        return recorded_groupings(self._folder.absolute)

    def job(self, name: str) -> KernelFile:
        """Return the job for a kernel file of the folder."""
        job = kernel_file_in(self._folder, name)
        raw = self._folder.raw_file(name)
        if raw is None or raw == name:
            return job._replace(origin=Origin(job.path))
        recorded = self._groupings.get(names.stem(name))
        return job._replace(origin=Origin(job.path, self._folder.path_of(raw), recorded))

    def job_in_output(
        self, output: Folder, name: str, recorded: RecordedGrouping | None
    ) -> KernelFile:
        """Return the job for a kernel that an earlier run grouped from here into an output."""
        job, raw = kernel_file_in(output, name), self._folder.raw_file(name)
        return job._replace(
            row=self._folder.rows.get(names.stem(name)),
            origin=Origin(job.path, raw and self._folder.path_of(raw), recorded),
        )
