"""`process --delete-raw`: deleting each raw file once its grouped kernel holds all of it."""

import os
from collections.abc import Iterator

from tracefix.display import plural
from tracefix.errors import TracefixError
from tracefix.repair.context import KernelInputs, KernelResult
from tracefix.results import Change
from tracefix.storage.paths import is_below, is_inside
from tracefix.storage.staging import fingerprint, is_unchanged
from tracefix.trace.folder import Folder

WHY_KEPT = (
    "A raw file is kept if it is truncated, "
    "or holds more than its grouped kernel, such as the TOOL_TRACE_CORE columns"
)


class RawDeletion:
    """Deletes the redundant raw files of one folder, but none that a link leads to."""

    def __init__(self, folder: Folder, root: str, kernels: list[KernelInputs]) -> None:
        if not is_below(folder.path, root):
            raise TracefixError(f"--delete-raw: {folder.path} is a link out of {root}")
        if not os.access(folder.path, os.W_OK):
            raise TracefixError(f"--delete-raw: {folder.path} is read-only")
        self._fingerprints = {
            raw.path: fingerprint(raw.path)
            for raw in (inputs.raw for inputs in kernels)
            if raw and raw.size and is_inside(folder.absolute, raw.name)
        }
        self.changes: list[Change] = []
        self._kept = 0

    def delete_if_redundant(self, inputs: KernelInputs, result: KernelResult) -> None:
        """Delete a kernel's raw file. Its grouped file must be checked, synced and in place."""
        raw = inputs.raw
        if raw is None or raw.path not in self._fingerprints:
            return
        if result.raw_is_redundant and is_unchanged(raw.path, self._fingerprints[raw.path]):
            os.unlink(raw.path)
            self.changes.append(Change("process", raw.name, "deleted {count} raw file{s}"))
        else:
            self._kept += 1

    def notices(self) -> Iterator[str]:
        """Yield a notice if any raw file was kept."""
        if self._kept:
            yield f"kept {plural(self._kept, 'raw file')}. {WHY_KEPT}"
