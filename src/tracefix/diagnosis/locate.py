"""Finding the folder and the kernels that a log speaks of."""

import os
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from tracefix.simulators.logs import Log
from tracefix.trace import names
from tracefix.trace.discover import default_path, find_folders
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder


class Candidates(NamedTuple):
    # None if the traces are not to be found.
    folder: Folder | None
    # The kernel that was being read, and the one that was running if the simulator read ahead.
    kernels: list[str]


def find_candidates(log: Log, path: PathLike | None, log_file: str | None) -> Candidates:
    logged = log.unopened or log.kernel_path or ""
    path = _logged_folder(logged, [log.job_file, log_file]) if path is None else path
    folder = None if path is None else _likeliest(find_folders(path, nested=True), logged)
    entries = folder.lists[0].kernels if folder and folder.lists else []
    # The simulator counts only the lines that it does not skip.
    listed = [entry.name for entry in entries if entry.text.startswith("kernel")]
    running = listed[log.launch - 1 : log.launch] if log.launch else []
    if ".trace" not in (name := os.path.basename(logged)):
        read = [each for each in listed if log.kernel_id and names.number(each) == log.kernel_id]
        return Candidates(folder, list(dict.fromkeys(read[:1] + running)))
    if folder and not _knows(folder, name):
        return Candidates(None, [name])  # another run's traces prove nothing
    return Candidates(folder, list(dict.fromkeys([name, *running])))


def _logged_folder(logged: str, logs: list[str | None]) -> str | None:
    """A relative path is from where the job ran, which is usually where its output is."""
    places = [*(os.path.dirname(file) for file in logs if file), ""]
    if logged:
        folders = (os.path.join(place, os.path.dirname(logged)) or "." for place in places)
        if found := next(filter(os.path.isdir, folders), None):
            return found
    name = os.path.basename(logged) or names.MAIN_LIST
    usual = [*(os.path.join(place, "traces") for place in places), str(default_path())]
    return next((each for each in usual if os.path.exists(os.path.join(each, name))), None)


def _likeliest(folders: list[Folder], logged: str) -> Folder:
    """In a tree, the folder with that file whose path has most in common with the logged one."""
    *parts, name = logged.split("/")

    def likeness(folder: Folder) -> tuple[bool, int, int]:
        own = folder.absolute.split("/")
        same_end = list(takewhile(bool, map(eq, reversed(own), reversed(parts))))
        return _knows(folder, name), len(same_end), len(set(own) & set(parts))

    return max(folders, key=likeness)


def _knows(folder: Folder, name: str) -> bool:
    entries = (entry for listing in folder.lists for entry in [*listing.entries, listing.fragment])
    return bool(folder.grouped_file(name) or folder.raw_file(name)) or any(
        entry and os.path.basename(entry.text.strip()) == name for entry in entries
    )
