"""Syncing many small files with one `syncfs`, where that is as safe as an `fsync` of each."""

import os
import re
from functools import cache

# On a network or FUSE file system, `syncfs` may return before the server has stored the data.
_LOCAL_FILE_SYSTEMS = {b"ext4", b"xfs", b"tmpfs"}
# Before this release of Linux, `syncfs` does not report a failed write.
_MIN_LINUX = (5, 8)


@cache
def is_reliable(device: int) -> bool:
    """Return whether `syncfs` is known to be durable, and to report errors, on this `st_dev`."""
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return release >= _MIN_LINUX and _file_system_of(device) in _LOCAL_FILE_SYSTEMS


def _file_system_of(device: int) -> bytes | None:
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            mounts = file.read()
    except OSError:
        return None
    # A line has two ids, the device's numbers, and the type after a lone dash.
    found = re.search(
        rb"(?m)^\d+ \d+ %d:%d .*? - (\S+)" % (os.major(device), os.minor(device)), mounts
    )
    return found[1] if found else None


def sync_file_system(fd: int) -> bool:
    """Flush a whole file system. Return whether no write has failed since `fd` was opened."""
    import ctypes  # This is slow to load, and `os` has no `syncfs`.

    return bool(ctypes.CDLL(None).syncfs(fd) == 0)
