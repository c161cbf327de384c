"""Where a write may go. Lists and backups may have come from anyone."""

import errno
import os
from collections.abc import Iterable

from tracefix.errors import TracefixError
from tracefix.trace.folder import BACKUPS

# The names in `.tracefix/` besides the numbered journals.
LOCK, OWNER, TEMP_FILES, EDITED, SET_ASIDE = "lock", "owner", "tmp", "edited", "set-aside"


def resolved(path: str) -> str:
    """With every link followed but the file's own, which is what a rename replaces."""
    parent, base = os.path.split(path)
    return os.path.join(os.path.realpath(parent), base)


def leads_inside(folder: str, name: str) -> bool:
    """Whether a name leads nowhere but into the folder, and not into backups."""
    if "\0" in name or os.path.basename(name) in ("", ".", ".."):
        return False
    if os.sep not in name:
        return name != BACKUPS
    steps = os.path.relpath(resolved(os.path.join(folder, name)), os.path.realpath(folder))
    return {"..", ".", BACKUPS}.isdisjoint(steps.split(os.sep))


def inside(folder: str, name: str) -> str:
    if not leads_inside(folder, name):
        raise TracefixError(f"{name!r} leads outside {folder}, so it is not written")
    return resolved(os.path.join(folder, name))


def is_below(path: str | os.PathLike[str], root: str | os.PathLike[str]) -> bool:
    """Whether a folder really is the root or part of it, and not only linked from it."""
    real_root = os.path.realpath(root)
    return os.path.commonpath([os.path.realpath(path), real_root]) == real_root


def backup_path(folder: str, *names: str) -> str:
    """A path in `.tracefix/`, none of whose steps may be a link to somewhere else."""
    path = folder
    for name in (BACKUPS, *names):
        path = os.path.join(path, name)
        if os.path.islink(path):
            raise TracefixError(f"{path} is a symbolic link, and backups are not kept through one")
    return path


def numbered(number: int, name: str) -> str:
    """A name for a kept file, short enough for any file system."""
    return f"{number}-{os.fsencode(os.path.basename(name))[:200].decode(errors='ignore')}"


def require_writable(folders: Iterable[str]) -> None:
    """Raise for the first folder that exists and cannot be written."""
    for folder in folders:
        if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)
