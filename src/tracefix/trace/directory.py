"""The files of a trace folder, as their names describe them."""

import os
import stat
from functools import cached_property
from pathlib import Path

from tracefix.trace import names
from tracefix.trace.tracer_stats import TracerStatsRow, read_rows


class Directory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.absolute = os.path.abspath(path)
        # Why the folder cannot be listed.
        self.fault: str | None = None
        try:
            self.files = set(os.listdir(path))
        except OSError as error:
            self.files, self.fault = set(), error.strerror
            if os.path.islink(path) and not os.path.exists(path):
                self.fault = f"it is a link to {os.readlink(path)} ({error.strerror})"

    def path_of(self, name: str) -> str:
        return f"{self.absolute}/{name}"

    def has(self, name: str) -> bool:
        return name in self.files or ("/" in name and os.path.lexists(self.path_of(name)))

    def is_here(self, path: str) -> bool:
        """Whether a path typed into a list can only mean a file of this folder."""
        folder = os.path.dirname(path.strip().strip("\"'").replace("\\", "/"))
        resolved = os.path.realpath(os.path.join(self.absolute, folder))
        return resolved == os.path.realpath(self.absolute) or not os.path.exists(resolved)

    @cached_property
    def subfolders(self) -> list[str]:
        """The names that are folders, or that cannot be followed and so may be."""
        try:
            with os.scandir(self.path) as entries:
                return sorted(entry.name for entry in entries if _may_be_folder(entry))
        except OSError:
            return []

    @cached_property
    def kernel_files(self) -> list[str]:
        """Raw and grouped, in launch order."""
        return sorted(filter(names.is_kernel, self.files), key=names.launch_order)

    def grouped_file(self, name: str) -> str | None:
        """The grouped file that is there for this kernel, under this suffix or another."""
        if not names.is_raw(name) and self.has(name):
            return name
        stem = names.stem(name)
        return next((stem + end for end in names.GROUPED_SUFFIXES if self.has(stem + end)), None)

    def raw_file(self, name: str) -> str | None:
        """Two runs may have left one each, plain and xz. The statistics row names the later."""
        stem = names.stem(name)
        found = [stem + end for end in names.RAW_SUFFIXES if self.has(stem + end)]
        row = self.rows.get(stem) if len(found) > 1 else None
        if row and row.launch and row.launch.is_xz:
            return found[-1]
        return found[0] if found else None

    def was_traced(self, name: str) -> bool:
        """Return whether the statistics file has a row for this kernel, and not one of zeros."""
        row = self.rows.get(names.stem(name))
        return row is not None and row.lines != 0

    @cached_property
    def stats_files(self) -> list[str]:
        return sorted(name for name in self.files if names.is_stats(name))

    @cached_property
    def rows(self) -> dict[str, TracerStatsRow]:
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
