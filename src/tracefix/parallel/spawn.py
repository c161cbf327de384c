"""Starting a worker process without running the user's script again.

A fork is ready in milliseconds, whereas a new interpreter must first import tracefix. But a fork
inherits every lock that another thread holds at that moment, and can deadlock on one. So a process
with one thread forks, and any other, such as a notebook's kernel, starts a new interpreter.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress

from tracefix.parallel.worker import serve

# The arguments are the two file descriptors, followed by the parent's module search path.
_WORKER_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    "from tracefix.parallel.worker import serve; serve(int(sys.argv[1]), int(sys.argv[2]))"
)


class ForkedProcess:
    """A forked child, with the two methods of `subprocess.Popen` that the pool uses."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: int | None = None

    def kill(self) -> None:
        """Send SIGKILL, unless the process has been waited for and its id may be in use again."""
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        """Wait for the process, and return its exit status, or minus the signal that killed it."""
        if self._status is None:
            try:
                self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            except ChildProcessError:  # The program ignores SIGCHLD, so no status was kept.
                self._status = 0
        return self._status


Process = ForkedProcess | subprocess.Popen[bytes]


def can_start_workers(must_fork: bool) -> bool:
    """Return whether this process may start workers, and has a safe way to do so."""
    # A daemonic process, such as a worker of `multiprocessing.Pool`, must not have children.
    if multiprocessing.current_process().daemon:
        return False
    return _has_one_thread() or (not must_fork and _has_interpreter())


def _has_interpreter() -> bool:
    """Return whether `sys.executable` is Python. In a program that embeds Python it may not be."""
    path = sys.executable or ""
    return os.path.basename(path).startswith("python") and os.access(path, os.X_OK)


def start_worker(connection_fd: int, lifeline_fd: int, parent_fds: Iterable[int]) -> Process:
    """Start a process that runs `serve(connection_fd, lifeline_fd)`.

    `parent_fds` are the parent's ends of the pool's pipes. The worker must not keep them open,
    because then nobody would notice that the parent has closed them.
    """
    if _has_one_thread():
        return _fork(connection_fd, lifeline_fd, parent_fds)
    # UTF-8 mode decides how file names are encoded, so it must be the same in both processes.
    interpreter = [sys.executable, "-X", f"utf8={sys.flags.utf8_mode}"]
    arguments = [str(connection_fd), str(lifeline_fd), *map(str, sys.path)]
    return subprocess.Popen(
        [*interpreter, "-c", _WORKER_PROGRAM, *arguments], pass_fds=(connection_fd, lifeline_fd)
    )


def _has_one_thread() -> bool:
    """Return whether this is known to be the only thread, counting those of C libraries too."""
    try:
        return len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def _fork(connection_fd: int, lifeline_fd: int, parent_fds: Iterable[int]) -> ForkedProcess:
    # Otherwise a plug-in that prints would also print the child's copy of what is buffered.
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):  # It may be None, full or closed.
            stream.flush()
    pid = os.fork()
    if pid == 0:
        try:
            for fd in parent_fds:
                os.close(fd)
            serve(connection_fd, lifeline_fd)
        finally:
            os._exit(1)  # The child must never return into the parent's code.
    return ForkedProcess(pid)
