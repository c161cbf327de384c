"""Finding what a grouped kernel is compared with, to tell whether it is from another run."""

from functools import cached_property

from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.provenance import Origin, RecordedGrouping
from tracefix.trace.reader import KernelFile, kernel_file_in


class Origins:
    """The raw files and statistics rows of one folder, and what its journals say about them."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    @cached_property
    def _groupings(self) -> dict[str, RecordedGrouping]:
        # Loaded late, because `check` needs the journals only where raw files were kept.
        from tracefix.storage.groupings import recorded_groupings

        return recorded_groupings(self._folder.absolute)

    def kernel_file(self, name: str) -> KernelFile:
        """Return a kernel file of the folder, with its origin."""
        path, raw = self._folder.path_of(name), self._folder.raw_file(name)
        if raw is None or raw == name:
            return kernel_file_in(self._folder, name, Origin(path))
        recorded = self._groupings.get(names.stem(name))
        return kernel_file_in(self._folder, name, Origin(path, self._folder.path_of(raw), recorded))

    def kernel_file_in_output(
        self, output: Folder, name: str, recorded: RecordedGrouping | None
    ) -> KernelFile:
        """Return a kernel that an earlier command grouped from this folder into an output."""
        file, raw = kernel_file_in(output, name), self._folder.raw_file(name)
        return file._replace(
            row=self._folder.rows.get(names.stem(name)),
            origin=Origin(file.path, raw and self._folder.path_of(raw), recorded),
        )
