"""The files in a trace folder, classified by their names."""

import os
import stat
from functools import cached_property
from pathlib import Path

from tracefix.trace import names
from tracefix.trace.tracer_stats import TracerStatsRow, read_rows


class Directory:
    """The files in a folder when this object was made. `Folder` adds the kernel lists."""

    def __init__(self, path: Path) -> None:
        # As the user gave it, for reports.
        self.path = path
        self.absolute = os.path.abspath(path)
        # Why the folder cannot be listed, or None.
        self.fault: str | None = None
        try:
            # The names of everything in the folder, including subfolders.
            self.files = set(os.listdir(path))
        except OSError as error:
            self.files, self.fault = set(), error.strerror
            if os.path.islink(path) and not os.path.exists(path):
                self.fault = f"it is a link to {os.readlink(path)} ({error.strerror})"

    def path_of(self, name: str) -> str:
        """Return the absolute path of a file in the folder."""
        return f"{self.absolute}/{name}"

    def has(self, name: str) -> bool:
        """Return whether the folder has this file. The name may lead into a subfolder."""
        return name in self.files or ("/" in name and os.path.lexists(self.path_of(name)))

    def is_local_path(self, path: str) -> bool:
        """Return whether a path in a kernel list can only mean a file in this folder.

        That is so if the path's folder is this one, or does not exist.
        """
        folder = os.path.dirname(path.strip().strip("\"'").replace("\\", "/"))
        resolved = os.path.realpath(os.path.join(self.absolute, folder))
        return resolved == os.path.realpath(self.absolute) or not os.path.exists(resolved)

    @cached_property
    def subfolders(self) -> list[str]:
        """The names of the subfolders, and of broken links that may have led to folders."""
        try:
            with os.scandir(self.path) as entries:
                return sorted(entry.name for entry in entries if _may_be_folder(entry))
        except OSError:
            return []

    @cached_property
    def kernel_files(self) -> list[str]:
        """The names of the raw and grouped kernels, in launch order."""
        return sorted(filter(names.is_kernel, self.files), key=names.launch_order)

    def grouped_file(self, name: str) -> str | None:
        """Return the name of this kernel's grouped file, with any suffix, or None."""
        if not names.is_raw(name) and self.has(name):
            return name
        stem = names.stem(name)
        return next(filter(self.has, (stem + suffix for suffix in names.GROUPED_SUFFIXES)), None)

    def raw_file(self, name: str) -> str | None:
        """Return the name of this kernel's raw file, or None.

        Two runs may have left one each, in different containers. The statistics row then names the
        later one.
        """
        if not self._has_raw_files and "/" not in name:
            return None
        stem = names.stem(name)
        found = [stem + suffix for suffix in names.RAW_SUFFIXES if self.has(stem + suffix)]
        row = self.rows.get(stem) if len(found) > 1 else None
        if row and row.launch and stem + row.launch.raw_suffix in found:
            return stem + row.launch.raw_suffix
        return found[0] if found else None

    @cached_property
    def _has_raw_files(self) -> bool:
        return any(map(names.is_raw, self.files))

    def was_traced(self, name: str) -> bool:
        """Return whether the statistics file has a row for this kernel, and not one of zeros."""
        row = self.rows.get(names.stem(name))
        return row is not None and row.lines != 0

    @cached_property
    def stats_files(self) -> list[str]:
        """The names of the tracer's statistics files."""
        return sorted(name for name in self.files if names.is_stats(name))

    @cached_property
    def rows(self) -> dict[str, TracerStatsRow]:
        """The rows of all statistics files, by `names.stem` of the kernel's name."""
        rows: dict[str, TracerStatsRow] = {}
        for name in self.stats_files:
            rows |= read_rows(self.path_of(name))
        return rows


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return stat.S_ISDIR(entry.stat().st_mode) if entry.is_symlink() else entry.is_dir()
    except OSError:
        # A broken link with the name of a kernel or a list is reported as that file.
        return not names.is_trace_file(entry.name)
