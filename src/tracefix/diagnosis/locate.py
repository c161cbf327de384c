"""Finding the folder and the kernels that a log refers to."""

import os
from typing import NamedTuple

from tracefix.simulators.logs import Log
from tracefix.trace import names
from tracefix.trace.discover import default_path, find_folders
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder


class Candidates(NamedTuple):
    """Where to look for the cause of a failure."""

    # None if the traces cannot be found.
    folder: Folder | None
    # The kernel that was being read, and the one that was running if the simulator read ahead.
    kernels: list[str]


def find_candidates(log: Log, path: PathLike | None, log_path: str | None) -> Candidates:
    """Return the traces of a log: at or below `path` if it is given, or where the log says."""
    logged = log.unopened or log.kernel_path or ""
    if path is None:
        path = _logged_folder(logged, [log.job_file, log_path])
    folder = None if path is None else _best_match(find_folders(path, nested=True), logged)
    entries = folder.lists[0].kernels if folder and folder.lists else []
    # The simulator counts only the lines that it does not skip.
    listed = [entry.name for entry in entries if entry.text.startswith("kernel")]
    running = listed[log.launch - 1 : log.launch] if log.launch else []
    name = os.path.basename(logged)
    if not names.has_kernel_suffix(name):
        read = [
            kernel for kernel in listed if log.kernel_id and names.number(kernel) == log.kernel_id
        ]
        return Candidates(folder, list(dict.fromkeys(read[:1] + running)))
    if folder and not _has_or_lists(folder, name):
        return Candidates(None, [name])  # The traces of another run prove nothing.
    return Candidates(folder, list(dict.fromkeys([name, *running])))


def _logged_folder(logged: str, log_paths: list[str | None]) -> str | None:
    """Return the folder of a logged path. A job usually runs in the folder that has its log."""
    bases = [*(os.path.dirname(path) for path in log_paths if path), ""]
    if logged:
        folders = (os.path.join(base, os.path.dirname(logged)) or "." for base in bases)
        if found := next(filter(os.path.isdir, folders), None):
            return found
    name = os.path.basename(logged) or names.MAIN_LIST
    usual = [*(os.path.join(base, "traces") for base in bases), str(default_path())]
    return next((folder for folder in usual if os.path.exists(os.path.join(folder, name))), None)


def _best_match(folders: list[Folder], logged: str) -> Folder:
    """Return the folder with the logged file whose path has most in common with the logged one."""
    *logged_parts, name = logged.split("/")

    def similarity(folder: Folder) -> tuple[bool, int, int]:
        parts = folder.absolute.split("/")
        common_end = 0
        for ours, theirs in zip(reversed(parts), reversed(logged_parts), strict=False):
            if ours != theirs:
                break
            common_end += 1
        return _has_or_lists(folder, name), common_end, len(set(parts) & set(logged_parts))

    return max(folders, key=similarity)


def _has_or_lists(folder: Folder, name: str) -> bool:
    entries = (entry for listing in folder.lists for entry in [*listing.entries, listing.fragment])
    return bool(folder.grouped_file(name) or folder.raw_file(name)) or any(
        entry and os.path.basename(entry.text.strip()) == name for entry in entries
    )
