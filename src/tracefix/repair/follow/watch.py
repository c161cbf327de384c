"""Telling which kernels of a folder the tracer has finished, and remembering what became of them.

For each launch the tracer opens the kernel's file, lists it, and starts its statistics row. It
completes the row before it closes the file, and `xz` writes for longer still. So a complete row
alone does not show that the file is.
"""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from tracefix.repair.context import KernelResult
from tracefix.storage.lock import kernels_being_written
from tracefix.storage.staging import Fingerprint, fingerprint, is_unchanged
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel_list import kernel_entry
from tracefix.trace.provenance import LaterRun

# How long the file of the latest launch must stay unchanged, in case its writer cannot be seen.
SETTLE_SECONDS = 1.0


class RawFile(NamedTuple):
    """A raw kernel, as it was when it was looked at."""

    # The name that its grouped file has, or would be given.
    listed_name: str
    path: str
    fingerprint: Fingerprint

    @property
    def has_changed(self) -> bool:
        """Whether the file has been written or removed since."""
        return not is_unchanged(self.path, self.fingerprint)


class _Grouping(NamedTuple):
    result: KernelResult
    # The raw and the grouped file afterwards, by path. A deleted raw file has None.
    files: dict[str, Fingerprint | None]


class FolderWatch:
    """What `--follow` knows about one folder. Kernels are identified by their stems."""

    def __init__(self) -> None:
        # `Folder.retraced`, which outlives the stale kernels that showed it.
        self.retraced: dict[str, LaterRun] = {}
        self._handled: dict[str, Fingerprint] = {}
        self._groupings: dict[str, _Grouping] = {}
        self._unchanged_since: dict[str, tuple[Fingerprint, float]] = {}

    def finished_kernels(self, folder: Folder) -> list[RawFile]:
        """Return the raw kernels that the tracer has finished, and that are not yet handled."""
        candidates = {
            stem: raw
            for stem in _listed_stems(folder)
            if _has_complete_row(folder, stem)
            and (raw := _raw_file(folder, stem))
            and raw.fingerprint != self._handled.get(stem)
        }
        if not candidates:
            return []
        # This is asked after the rows were read, so no writer of these kernels is yet to come.
        being_written = {
            names.stem(os.path.basename(path)) for path, _ in kernels_being_written(folder.absolute)
        }
        # The tracer closes a kernel's file before it starts the next row of that CUDA context.
        latest = set({names.context(stem): stem for stem in folder.rows}.values())
        return [
            raw
            for stem, raw in candidates.items()
            if stem not in being_written and (stem not in latest or self._has_settled(stem, raw))
        ]

    def _has_settled(self, stem: str, raw: RawFile) -> bool:
        seen_as, since = self._unchanged_since.get(stem, (None, 0.0))
        if seen_as != raw.fingerprint:
            self._unchanged_since[stem] = raw.fingerprint, time.monotonic()
            return False
        return time.monotonic() - since >= SETTLE_SECONDS

    def record(self, raw: RawFile, result: KernelResult, grouped_path: str | None) -> None:
        """Remember a kernel's result. It is handled again only if its raw file changes."""
        stem = names.stem(raw.listed_name)
        self._handled[stem] = raw.fingerprint
        self._unchanged_since.pop(stem, None)
        self._groupings.pop(stem, None)
        if grouped_path:
            files = {
                raw.path: raw.fingerprint if os.path.lexists(raw.path) else None,
                grouped_path: _fingerprint_or_none(grouped_path),
            }
            # A raw file that is still there was kept, and must stay.
            result = result._replace(raw_is_redundant=False)
            self._groupings[stem] = _Grouping(result, files)

    def results_that_hold(self) -> dict[str, KernelResult]:
        """Return the results of the grouped kernels whose files have not changed since."""
        return {
            stem: result
            for stem, (result, files) in self._groupings.items()
            if all(_fingerprint_or_none(path) == known for path, known in files.items())
        }


def has_unfinished_launch(folder: Folder) -> bool:
    """Return whether the tracer has listed a kernel, and has not completed its statistics row."""
    return not all(_has_complete_row(folder, stem) for stem in _listed_stems(folder))


def _listed_stems(folder: Folder) -> list[str]:
    lists = folder.raw_lists.values()
    return [names.stem(entry.name) for listing in lists for entry in listing.kernels]


def _has_complete_row(folder: Folder, stem: str) -> bool:
    return stem in folder.rows and folder.rows[stem].lines is not None


def _raw_file(folder: Folder, stem: str) -> RawFile | None:
    name = folder.raw_file(stem + names.RAW_SUFFIXES[0])
    if name is None or (status := _fingerprint_or_none(folder.path_of(name))) is None:
        return None
    return RawFile(folder.grouped_entry(kernel_entry(name)).name, folder.path_of(name), status)


def _fingerprint_or_none(path: str) -> Fingerprint | None:
    with suppress(OSError):
        return fingerprint(path)
    return None
