"""`process --delete-raw`: deleting each raw file once its grouped kernel holds all of it."""

import os

from tracefix.errors import TracefixError
from tracefix.repair.kernel import KernelInputs, KernelResult
from tracefix.results import Change
from tracefix.storage.paths import is_below, leads_inside
from tracefix.storage.staging import fingerprint, is_unchanged
from tracefix.trace.folder import Folder


class RawDeletion:
    """Deletes only files that really lie in the folder."""

    def __init__(self, folder: Folder, root: str, work: list[KernelInputs]) -> None:
        if not is_below(folder.path, root):
            raise TracefixError(f"--delete-raw: {folder.path} is a link out of {root}")
        if not os.access(folder.path, os.W_OK):
            raise TracefixError(f"--delete-raw: {folder.path} is read-only")
        self._read_as = {
            raw.path: fingerprint(raw.path)
            for raw in (each.raw for each in work)
            if raw and raw.size and leads_inside(folder.absolute, raw.name)
        }
        self.changes: list[Change] = []
        self.kept = 0

    def delete_if_spare(self, work: KernelInputs, mended: KernelResult) -> None:
        """Its output has been checked, synced and renamed by now."""
        if work.raw is None or work.raw.path not in self._read_as:
            return
        if mended.raw_is_redundant and is_unchanged(work.raw.path, self._read_as[work.raw.path]):
            os.unlink(work.raw.path)
            self.changes.append(Change("process", work.raw.name, "deleted {count} raw file{s}"))
        else:
            self.kept += 1
