"""Keeping writes inside the trace folder. Names in lists and journals are untrusted input."""

import errno
import os
from collections.abc import Iterable
from functools import cache

from tracefix.errors import TracefixError
from tracefix.trace.folder import BACKUPS

# The names in `.tracefix/` besides the numbered journals.
LOCK = "lock"
OWNER = "owner"
TEMP_FILES = "tmp"
# Where `undo` moves a file that was edited, and one that it cannot prove to be reproducible.
EDITED = "edited"
SET_ASIDE = "set-aside"

_MAX_NAME_BYTES = 200


def resolved(path: str) -> str:
    """Return the path with all links followed except the last, which a rename would replace."""
    parent, base = os.path.split(path)
    return os.path.join(os.path.realpath(parent), base)


def is_inside(folder: str, name: str) -> bool:
    """Return whether a name leads to a file inside the folder, and outside `.tracefix/`."""
    if "\0" in name or name.rpartition(os.sep)[2] in ("", ".", ".."):
        return False
    if os.sep not in name:
        return name != BACKUPS
    relative = os.path.relpath(resolved(os.path.join(folder, name)), os.path.realpath(folder))
    return {"..", ".", BACKUPS}.isdisjoint(relative.split(os.sep))


def require_inside(folder: str, name: str) -> None:
    """Raise unless a name `is_inside` the folder."""
    if not is_inside(folder, name):
        raise TracefixError(f"{name!r} leads outside {folder}, so it is not written")


def inside(folder: str, name: str) -> str:
    """Return the resolved path of a name in the folder. Raise unless it `is_inside`."""
    require_inside(folder, name)
    return resolved(os.path.join(folder, name))


class BatchPaths:
    """Resolves the paths of one step on many files, following each parent's links only once.

    A link may change at any time, so each step needs a new one.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        # For each parent, with its last slash, what to put before a name in it.
        self._resolved_prefix = cache(lambda parent: os.path.join(os.path.realpath(parent), ""))
        self._relative_prefix = cache(self._prefix_from_folder)
        self._folder_prefix = os.path.join(folder, "")

    def resolved(self, path: str) -> str:
        """Do as the function `resolved` does."""
        end = path.rfind(os.sep) + 1
        return self._resolved_prefix(path[:end]) + path[end:]

    def inside(self, name: str) -> str:
        """Do as the function `inside` does."""
        require_inside(self._folder, name)
        return self.resolved(name if name.startswith(os.sep) else self._folder_prefix + name)

    def relative(self, resolved_path: str) -> str:
        """Return a file's resolved path relative to the folder."""
        end = resolved_path.rfind(os.sep) + 1
        return self._relative_prefix(resolved_path[:end]) + resolved_path[end:]

    def _prefix_from_folder(self, parent: str) -> str:
        relative = os.path.relpath(parent, self._resolved_prefix(self._folder_prefix))
        return "" if relative == os.curdir else relative + os.sep


def is_below(path: str | os.PathLike[str], root: str | os.PathLike[str]) -> bool:
    """Return whether a path is at or below `root` once all links have been followed."""
    real_root = os.path.realpath(root)
    return os.path.commonpath([os.path.realpath(path), real_root]) == real_root


def backup_path(folder: str, *names: str) -> str:
    """Return a path in a folder's `.tracefix/`. Raise if any part of it is a symbolic link."""
    path = folder
    for name in (BACKUPS, *names):
        path = os.path.join(path, name)
        if os.path.islink(path):
            raise TracefixError(f"{path} is a symbolic link, and backups must not be behind one")
    return path


def numbered(number: int, name: str) -> str:
    """Return the name `NUMBER-NAME` for a saved file, short enough for any file system."""
    shortened = os.fsencode(os.path.basename(name))[:_MAX_NAME_BYTES].decode(errors="ignore")
    return f"{number}-{shortened}"


def require_writable(folders: Iterable[str]) -> None:
    """Raise for the first folder that exists and cannot be written."""
    for folder in folders:
        if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)
