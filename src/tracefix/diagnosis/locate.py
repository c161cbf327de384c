"""Finding the folder and the kernels that a log refers to."""

import os
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from tracefix.simulators.logged_options import KERNEL_LIST
from tracefix.simulators.logs import Log
from tracefix.trace import names
from tracefix.trace.directory import Directory
from tracefix.trace.discover import default_path, find_folders
from tracefix.trace.files import PathLike
from tracefix.trace.folder import Folder


class Candidates(NamedTuple):
    """Where to look for the cause of a failure."""

    # None if the traces cannot be found.
    folder: Folder | None
    # The kernels that may have been running or being read, the most likely first.
    kernels: list[str]
    # The folder in which the run took place, if that is known.
    run_folder: str | None = None


class Locator:
    """Finds the traces of runs: at or below `path` if it is given, or where each log says."""

    def __init__(self, path: PathLike | None) -> None:
        self._path = None if path is None else os.fspath(path)
        self._folders_at = cache(lambda path: find_folders(path, nested=True))
        self._with_list = cache(lambda folder, name: Folder(folder.path, name))
        if path is not None:
            self._folders_at(self._path)  # A wrong path is reported before any log is read.

    def clear(self) -> None:
        """Forget the folders that were read."""
        if self._path is None:
            self._folders_at.cache_clear()
            self._with_list.cache_clear()

    def candidates(self, log: Log, log_path: str | None) -> Candidates:
        """Return the traces of one run. A job usually runs in the folder that has its log."""
        log_folder = os.path.dirname(log_path or "") or "."
        bases = [log_folder, "."]
        if job_file := log.run.job_file:
            bases = [os.path.join(base, os.path.dirname(job_file)) for base in bases] + bases
        if log.program in ("tracer", "post-processor"):
            return self._of_tracing(log, bases)
        logged = log.unopened or log.kernel_path or log.run.options.get(KERNEL_LIST, "")
        name = os.path.basename(logged)
        run_folder = bases[0] if log_path or job_file else None
        path = self._path or _logged_folder(logged, bases)
        best = _best_match(self._folders_at(path), logged, bases[0]) if path else None
        if best is None:
            return Candidates(None, _running_kernels(log, name, []), run_folder)
        folder = self._with_list_of_run(best, log, name)
        if names.has_kernel_suffix(name) and not _has_or_lists(folder, name):
            # The traces of another run prove nothing.
            return Candidates(None, _running_kernels(log, name, []), run_folder)
        kernels = [] if log.has_ended else _running_kernels(log, name, listed_kernels(folder))
        return Candidates(folder, kernels, run_folder)

    def _of_tracing(self, log: Log, bases: list[str]) -> Candidates:
        """Return the folder that the tracer or the post-processor wrote, and its last kernel."""
        logged = log.traced_path or log.unopened or ""
        name = os.path.basename(log.traced_path or "")
        folders = []
        if path := self._path or _logged_folder(logged, bases):
            folders = self._folders_at(path)
        elif names.context(name):
            # A name with a CUDA context is unique, so the folder may be taken under another name.
            beside = Directory(Path(bases[0]))
            folders = [Folder(beside.path / subfolder) for subfolder in beside.subfolders]
        if name:
            folders = [folder for folder in folders if _has_or_lists(folder, name)]
            has_output = Folder.raw_file if log.program == "tracer" else Folder.grouped_file
            folders = [folder for folder in folders if has_output(folder, name)] or folders
        return Candidates(_best_match(folders, logged, bases[0]), [name] if name else [])

    def _with_list_of_run(self, folder: Folder, log: Log, kernel: str) -> Folder:
        """Return a folder with only the kernel list that the run was given."""
        if folder.named_file:
            return folder
        name = os.path.basename(log.run.options.get(KERNEL_LIST, ""))
        if not (name and folder.has(name)) and len(folder.lists) > 1:
            having = (each for each in folder.lists if kernel in (e.name for e in each.kernels))
            name = next((listing.name for listing in having), "")
        if not (name and folder.has(name)) or [listing.name for listing in folder.lists] == [name]:
            return folder
        narrowed: Folder = self._with_list(folder, name)
        return narrowed


def listed_kernels(folder: Folder | None) -> list[str]:
    """Return the kernels on a run's list, without the lines that the simulator skips."""
    entries = folder.lists[0].kernels if folder and folder.lists else []
    return [entry.name for entry in entries if entry.text.startswith("kernel")]


def _running_kernels(log: Log, last_read: str, listed: list[str]) -> list[str]:
    """Return the kernels at which a run may have failed. `last_read` is the last file named."""
    launches = [] if log.is_backwards else log.run.launches
    running = [
        launch.file if names.has_kernel_suffix(launch.file or "") else _nth(listed, launch.uid)
        for launch in reversed(launches)
        if launch.state == "running"
    ]
    if not launches and log.launch:
        running = [_nth(listed, log.launch)]
    if running and all(running) and launches and launches[-1].is_loaded and not log.unopened:
        # With concurrent kernels, the last one that was read may only be waiting for its turn.
        return list(dict.fromkeys(filter(None, running)))
    if not names.has_kernel_suffix(last_read):
        by_id = (name for name in listed if log.kernel_id and names.number(name) == log.kernel_id)
        last_read = next(by_id, "")
    return list(dict.fromkeys(filter(None, [last_read, *running])))


def _nth(listed: list[str], uid: int) -> str | None:
    return listed[uid - 1] if 0 < uid <= len(listed) else None


def _logged_folder(logged: str, bases: list[str]) -> str | None:
    """Return the folder of a logged path, which may be relative to any of `bases`."""
    folders = (os.path.join(base, os.path.dirname(logged)) for base in bases if logged)
    # The folder is taken even without the file, since that may be why the run failed.
    for folder in folders:
        if os.path.isdir(folder):
            return folder
        if os.path.islink(folder):
            return None  # The run's traces have moved, so those elsewhere are another run's.
    name = os.path.basename(logged) or names.MAIN_LIST
    usual = [*(os.path.join(base, "traces") for base in bases), str(default_path())]
    return next((folder for folder in usual if os.path.exists(os.path.join(folder, name))), None)


def _best_match(folders: list[Folder], logged: str, run_folder: str) -> Folder | None:
    """Return the folder with the logged file whose path is most like the run's, unless two tie."""
    if len(folders) < 2:
        return next(iter(folders), None)
    logged_folder, name = os.path.split(logged)
    # Most runs log only `./traces`. The run's path and that link, even if broken, say more.
    in_run_folder = os.path.join(run_folder, logged_folder)
    paths = [logged_folder, os.path.abspath(in_run_folder), os.path.realpath(in_run_folder)]
    known_parts = {part for path in paths for part in path.split("/")}

    def similarity(folder: Folder) -> tuple[bool, int, int]:
        common_end = max(_parts_in_common_at_end(folder.absolute, path) for path in paths)
        common_parts = known_parts.intersection(folder.absolute.split("/"))
        return _has_or_lists(folder, name), common_end, len(common_parts)

    similarities = list(map(similarity, folders))
    highest = max(similarities)
    best = [folder for folder, each in zip(folders, similarities, strict=True) if each == highest]
    # A folder is preferred to the copies that it holds.
    enclosing = os.path.commonpath([folder.absolute for folder in best])
    return next((folder for folder in best if folder.absolute == enclosing), None)


def _parts_in_common_at_end(path: str, other: str) -> int:
    pairs = zip(reversed(path.split("/")), reversed(other.split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _has_or_lists(folder: Folder, name: str) -> bool:
    entries = (entry for listing in folder.lists for entry in [*listing.entries, listing.fragment])
    return bool(folder.grouped_file(name) or folder.raw_file(name)) or any(
        entry and os.path.basename(entry.text.strip()) == name for entry in entries
    )
