"""The owner file, which excludes writers on other nodes where a POSIX lock does not.

Lustre with `localflock` and BeeGFS by default lock only within a node, and Lustre with `noflock`
has no locks at all. Creating a file exclusively works across nodes on all of them.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from tracefix.errors import TracefixError
from tracefix.storage.paths import OWNER, backup_path
from tracefix.storage.records import field_of, optional_field_of
from tracefix.storage.staging import DISK_FULL, share_like
from tracefix.trace.files import read_small

# How long a process may take between creating the file and writing its name there.
WRITE_GRACE_SECONDS = 1.0
_MAX_BYTES = 1 << 20


class _Owner(NamedTuple):
    host: str
    pid: int
    # In clock ticks since boot. It tells the process apart from a later one with the same id.
    start_time: str | None


@contextmanager
def owning(folder: str) -> Iterator[None]:
    """Hold the folder's owner file. The caller keeps out the other threads of this process."""
    path = backup_path(folder, OWNER)
    if os.path.lexists(path):
        refuse_if_owned(folder)
        with suppress(FileNotFoundError):
            os.unlink(path)
    try:
        _create(path, folder)
    except FileExistsError:
        raise busy(folder) from None
    try:
        yield
    finally:
        # A file that stays behind names a dead process, and is taken over.
        with suppress(OSError):
            os.unlink(path)


def _create(path: str, folder: str) -> None:
    """Create the owner file with this process's identity. Raise FileExistsError if it exists."""
    owner = _identify(os.getpid())
    try:
        with open(path, "xb") as file:
            file.write(json.dumps(owner._asdict()).encode() + b"\n")
        share_like(path, folder)
    except OSError as error:
        # `undo` and `clean` must work on a full disk, so they continue with only the lock.
        if error.errno not in DISK_FULL:
            raise


def refuse_if_owned(folder: str) -> None:
    """Raise if the owner file names another process that may still be running."""
    path = backup_path(folder, OWNER)
    owner = _read_owner(path)
    if owner is None and os.path.lexists(path):
        time.sleep(WRITE_GRACE_SECONDS)
        owner = _read_owner(path)
    if owner is None:
        return
    if owner.host != os.uname().nodename:
        raise TracefixError(
            f"another tracefix is writing in {folder}, as process {owner.pid} on {owner.host}. "
            f"Wait for it to finish. If that process is gone, delete {path}"
        )
    if owner.pid != os.getpid() and _is_running(owner):
        raise busy(folder, f", as process {owner.pid}")


def busy(folder: str, who: str = "") -> TracefixError:
    """Return the error for a folder that has another writer. `who` is a phrase that names it."""
    return TracefixError(f"another tracefix is writing in {folder}{who}. Wait for it to finish")


def _read_owner(path: str) -> _Owner | None:
    """Return the process that an owner file names, or None if it is missing or invalid."""
    try:
        fields = json.loads(read_small(path, _MAX_BYTES))
        return _Owner(
            field_of(fields, "host", str),
            field_of(fields, "pid", int),
            optional_field_of(fields, "start_time", str),
        )
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        return None


class _ProcessStatus(NamedTuple):
    is_zombie: bool
    start_time: str


def _process_status(pid: int) -> _ProcessStatus | None:
    """Return what /proc says about a process, or None if it is not there."""
    try:
        line = read_small(f"/proc/{pid}/stat", _MAX_BYTES)
    except OSError:
        return None
    # proc(5): the state is field 3 and the start time field 22. Field 2 may contain anything.
    fields = line.rpartition(b")")[2].decode().split()
    return _ProcessStatus(fields[0] == "Z", fields[19])


def _identify(pid: int) -> _Owner:
    status = _process_status(pid)
    return _Owner(os.uname().nodename, pid, status and status.start_time)


def watch_process(pid: int) -> Callable[[], bool]:
    """Return a test of whether the process that now has this id is still running."""
    return partial(_is_running, _identify(pid))


def _is_running(owner: _Owner) -> bool:
    """Return whether an owner on this host is still running."""
    if status := _process_status(owner.pid):
        return not status.is_zombie and owner.start_time in (None, status.start_time)
    # /proc may hide the processes of other users. Signal 0 only asks whether one exists.
    try:
        os.kill(owner.pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        return True
    return owner.pid > 0
