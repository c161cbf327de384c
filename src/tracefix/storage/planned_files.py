"""The file system as it will be once some planned renames and deletions have been made.

A file proves that another may be deleted only if it is still there afterwards. Links and moved
folders can make two paths lead to one file, so paths are followed one link at a time.
"""

import os
import stat

from tracefix.storage.paths import resolved
from tracefix.trace.digests import digest_of

# Linux gives up on a path after this many links.
_MAX_LINKS = 40

# The device and inode of a folder, and a name in it.
_DirectoryEntry = tuple[int, int, str]


class Digests:
    """A cache of file digests, so that each file is read once unless it changes."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, ...], str] = {}

    def of(self, path: str) -> str | None:
        """Return a regular file's digest, or None for any other path. Raise if it is unreadable."""
        if not os.path.isfile(path):
            return None
        status = os.stat(path)
        key = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if key not in self._known:
            self._known[key] = digest_of(path)
        return self._known[key]


class PlannedFiles:
    """Renames and deletions that have been planned, but not yet made."""

    def __init__(self) -> None:
        # For each name that will change, where its future content is now, or None.
        self._replacements: dict[_DirectoryEntry, str | None] = {}

    def replace(self, path: str, replacement: str | None) -> None:
        """Plan that the file now at `replacement` gets this name, or that the name goes away."""
        if entry := _directory_entry(path):
            self._replacements[entry] = replacement

    def current_path(self, path: str) -> str | None:
        """Return where the regular file that this path will lead to is now, or None."""
        for _ in range(_MAX_LINKS):
            entry = _directory_entry(path)
            stored = entry and self._replacements.get(entry, path)
            if stored is None or not os.path.lexists(stored):
                return None
            mode = os.lstat(stored).st_mode
            if not stat.S_ISLNK(mode):
                return stored if stat.S_ISREG(mode) else None
            # A relative link is read from the folder that it will be in, not the one it is in.
            path = os.path.join(os.path.dirname(resolved(path)), os.readlink(stored))
        return None


def _directory_entry(path: str) -> _DirectoryEntry | None:
    """Return a key that is equal for all paths to one name, or None if its folder is missing."""
    parent, name = os.path.split(path)
    try:
        status = os.stat(parent or os.curdir)
    except OSError:
        return None
    return status.st_dev, status.st_ino, name
