"""Finding the trace folders at or below a path. Anything that is skipped is reported."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import filterfalse
from pathlib import Path

from tracefix.errors import TracefixError
from tracefix.trace import names
from tracefix.trace.files import PathLike
from tracefix.trace.folder import BACKUPS, Folder
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.tracer_stats import is_from_tracer

_NEVER_TRACES = (BACKUPS, ".git")
# A broken link may have led to a folder of traces, unless its name says that it was a file.
_FILE_SUFFIX = lazy_pattern(
    r"\.(config|icnt|xml|ptx|cu|so|py|sh|out|log|txt|md|csv|json|yaml|yml|png|pdf)\Z"
)
_VERSIONED_LIBRARY = lazy_pattern(r".*\.so(\.\d+)+")
_LOG_SUFFIXES = (".log", ".txt", ".out", ".err")
_MAX_PATHS_SHOWN = 3
_EXCLUDED = "skipped folders that --exclude names"


@dataclass
class Tree:
    """The trace folders that a search found, and the paths that it skipped."""

    # This includes folders that cannot be read, and empty folders that are named `traces`.
    folders: list[Folder] = field(default_factory=list)
    # The paths that were skipped, by the reason for it.
    skipped: dict[str, list[Path]] = field(default_factory=dict)

    def skip(self, reason: str, path: Path) -> None:
        """Record that a path was skipped, and why."""
        self.skipped.setdefault(reason, []).append(path)

    def without(self, is_left_out: Callable[[Path], bool]) -> "Tree":
        """Return the tree without some folders, unless that would leave none."""
        folders = [folder for folder in self.folders if not is_left_out(folder.path)]
        skipped = {
            reason: kept
            for reason, paths in self.skipped.items()
            if (kept := list(filterfalse(is_left_out, paths)))
        }
        return Tree(folders or self.folders, skipped)

    def notices(self) -> Iterator[str]:
        """Yield a message for each reason why paths were skipped."""
        for reason, paths in self.skipped.items():
            shown = ", ".join(map(str, paths[:_MAX_PATHS_SHOWN]))
            others = len(paths) - _MAX_PATHS_SHOWN
            yield f"{reason}: {shown} and {others:,} more" if others > 0 else f"{reason}: {shown}"


def default_path() -> Path:
    """Return the path to use if the user gives none: `traces` if it exists, or else `.`."""
    return Path("traces" if os.path.isdir("traces") else ".")


def root_folder(given: PathLike | None) -> Path:
    """Return the folder that was given, or the one that holds the kernel or list that was."""
    path = _existing_path(given)
    return path if path.is_dir() else _folder_of_file(path).path


def find_folders(given: PathLike | None, nested: bool = False) -> list[Folder]:
    """Return the trace folders at or below a path. See `find_tree`."""
    return find_tree(given, nested).folders


def find_tree(given: PathLike | None, nested: bool = False, exclude: Sequence[str] = ()) -> Tree:
    """Find the trace folders at or below a path, which is `default_path()` if it is None.

    `nested` includes trace folders inside another. If there are none at all, the result has the
    path itself, so that it is reported. The path may also be that of a kernel or a kernel list.

    A folder is skipped, with all below it, if a pattern in `exclude` matches its name, its path, or
    its path below `given`. The result may then have no folder.
    """
    path = _existing_path(given)
    if not path.is_dir():
        return Tree([_folder_of_file(path)])
    tree = _Walk(path, nested, exclude).run()
    if not tree.folders and _EXCLUDED not in tree.skipped:
        tree.folders = [Folder(path)]
    return tree


def _existing_path(given: PathLike | None) -> Path:
    path = default_path() if given is None else Path(given)
    try:
        os.stat(path)
    except OSError as error:
        raise TracefixError(f"{path}: {error.strerror}") from error
    return path


def _folder_of_file(path: Path) -> Folder:
    folder = Folder(path.parent, path.name)
    if folder.named_kind is None:
        raise TracefixError(
            f"{path} is neither a kernel nor a kernel list. Give the path of a trace folder"
        )
    return folder


class _Walk:
    """One search of a directory tree for trace folders."""

    def __init__(self, root: Path, nested: bool, exclude: Sequence[str]) -> None:
        self._root, self._nested = root, nested
        # As paths, the patterns lose a leading "./" and a trailing slash, as the folders have.
        self._exclude = [str(Path(pattern)) for pattern in exclude]
        self._tree = Tree()
        # The paths still to visit, each with the nearest trace folder above it. Links are visited
        # last, so that a folder which is also linked to is reported under its real name.
        self._folders: list[tuple[Path, Folder | None]] = []
        self._links: list[tuple[Path, Folder | None]] = []
        # The folders that are named as the tracer names its output, but have no traces.
        self._empty: list[tuple[Folder, Folder | None]] = []
        # The real path of each trace folder found, and of each folder above one.
        self._leading_to_traces: set[Path] = set()

    def run(self) -> Tree:
        """Search the tree, visiting each real folder once."""
        self._folders.append((self._root, None))
        seen = set()
        while self._folders or self._links:
            path, parent = self._folders.pop() if self._folders else self._links.pop()
            if self._is_excluded(path):
                self._tree.skip(_EXCLUDED, path)
                self._leading_to_traces.add(Path(os.path.realpath(path)))
            elif (identity := os.path.realpath(path)) not in seen:
                seen.add(identity)
                self._visit(Folder(path), parent)
        for folder, parent in reversed(self._empty):
            if self._has_traces_below(folder):
                continue
            files = folder.files - set(folder.subfolders)
            if all(name.startswith(".") or name.endswith(_LOG_SUFFIXES) for name in files):
                self._add(folder, parent)
            else:
                self._tree.skip(
                    "skipped folders named 'traces' that hold only other files", folder.path
                )
        self._tree.folders.sort(key=lambda folder: folder.path.parts)
        return self._tree

    def _is_excluded(self, path: Path) -> bool:
        spellings = (path.name, str(path), str(path.relative_to(self._root)))
        return any(fnmatchcase(text, pattern) for pattern in self._exclude for text in spellings)

    def _visit(self, folder: Folder, parent: Folder | None) -> None:
        """Classify a folder and schedule its subfolders. `parent` is the trace folder above it."""
        # A folder that cannot be listed may hold traces, so it is reported and not skipped.
        if folder.fault or _has_list(folder) or (parent is None and _has_other_traces(folder)):
            self._add(folder, parent)
            parent = folder
        elif parent and folder.kernel_files:
            if not _is_on_a_list(folder, parent):
                self._tree.skip(
                    "skipped subfolders whose kernels are on no kernel list", folder.path
                )
        elif folder.path.name.lower().rpartition(".")[2] == "traces":
            self._empty.append((folder, parent))
        for name in reversed(folder.subfolders):
            self._schedule(folder, name, parent)

    def _add(self, folder: Folder, parent: Folder | None) -> None:
        real_path = Path(os.path.realpath(folder.path))
        self._leading_to_traces.update([real_path, *real_path.parents])
        if parent is None or self._nested:
            self._tree.folders.append(folder)
        else:
            self._tree.skip(
                "skipped trace folders inside another (give their paths to include them)",
                folder.path,
            )

    def _has_traces_below(self, folder: Folder) -> bool:
        """Return whether a subfolder leads to a trace folder.

        A link counts wherever it leads, because its target is checked under some name.
        """
        real_paths = (Path(os.path.realpath(folder.path_of(name))) for name in folder.subfolders)
        return not self._leading_to_traces.isdisjoint(real_paths)

    def _schedule(self, folder: Folder, name: str, parent: Folder | None) -> None:
        """Add a subfolder to those still to visit, or skip it."""
        path = folder.path / name
        if name in _NEVER_TRACES or _is_benchmark_data(folder, name):
            return
        if name.startswith("."):
            self._tree.skip("skipped hidden folders", path)
        elif not os.path.islink(path):
            self._folders.append((path, parent))
        elif os.path.isdir(path) or (parent is None and not _is_named_like_a_file(name)):
            self._links.append((path, parent))
        else:
            self._tree.skip("skipped broken links that probably led to files", path)


def _is_named_like_a_file(name: str) -> bool:
    return bool(_FILE_SUFFIX.search(name.lower()) or _VERSIONED_LIBRARY.fullmatch(name))


def _is_benchmark_data(folder: Folder, name: str) -> bool:
    """Return whether a subfolder is a link to the benchmarks' input data.

    Upstream's `run_hw_trace.py` links the input data of all benchmarks into each run folder.
    """
    return name in ("data_dirs", "data") and all(
        os.path.islink(folder.path_of(link)) for link in (name, "data_dirs")
    )


def _is_on_a_list(folder: Folder, parent: Folder) -> bool:
    """Return whether a list of the trace folder `parent` names a kernel in this subfolder."""
    prefix = f"{folder.path.relative_to(parent.path)}/"
    return any(
        entry.name.startswith(prefix) for listing in parent.lists for entry in listing.kernels
    )


def _has_list(folder: Folder) -> bool:
    return any(names.is_grouped_list(name) or names.is_raw_list(name) for name in folder.files)


def _has_other_traces(folder: Folder) -> bool:
    """Return whether a folder has kernels or statistics. An empty run leaves only the latter."""
    statistics = map(folder.path_of, folder.stats_files)
    return bool(folder.kernel_files) or any(map(is_from_tracer, statistics))


def has_list_or_kernels(folder: Folder) -> bool:
    """Return whether there is a list or a kernel for a command to work on."""
    return bool(folder.named_file or folder.kernel_files) or _has_list(folder)
