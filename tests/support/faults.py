"""Making one file operation fail, and folders to try that on."""

import builtins
import errno
import fcntl
import io
import os
import pickle
import shutil
import traceback

import pytest

from tests.support import traces
from tests.support.traces import FAULTY, POST_EXIT_WARP, VALID, VALID_WARP
from tracefix.errors import TracefixError

KILLED = 137
NOBODY = 65534
_CALLS = ("open", "fsync", "rename", "link", "unlink", "mkdir", "rmdir", "chmod", "chown")
_CALLS += ("sendfile", "replace")


def in_child(function):
    """What the function returns or raises in a forked process; KILLED if that never answers."""
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            try:
                answer = function()
            except BaseException as error:
                error.add_note(traceback.format_exc())
                answer = error
            with io.FileIO(writing, "w") as pipe:
                pipe.write(pickle.dumps(answer))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        data = pipe.read()
    os.waitpid(pid, 0)
    return pickle.loads(data) if data else KILLED


class Disk:
    """Logs each operation that writes, or reads a temporary file, and fails the `at`th one.

    A kill and a full disk tear a write in half. A disk that is full stays full.
    """

    def __init__(self, fault=None, at=None):
        self.fault, self.at, self.log = fault, at, []

    def run(self, function):
        """The log, or the error that ended the function, or KILLED."""
        if self.fault == "kill":
            return in_child(lambda: self._run_here(function))
        try:
            return self._run_here(function)
        except TracefixError as error:
            return error

    def _run_here(self, function):
        with pytest.MonkeyPatch.context() as patch:
            for name in _CALLS:
                patch.setattr(os, name, self._watched(name, getattr(os, name)))
            patch.setattr(fcntl, "lockf", self._watched("lock", fcntl.lockf))
            patch.setattr(builtins, "open", self._opener(builtins.open))
            function()
        return self.log

    def step(self, name, *paths, tear=lambda: None):
        self.log.append((name, *map(_path_of, paths)))
        stays_full = self.fault == "ENOSPC" and name in ("write", "sendfile", "mkdir", "create")
        if len(self.log) == self.at or (stays_full and len(self.log) > self.at):
            tear()
            if self.fault == "kill":
                os._exit(KILLED)
            number = getattr(errno, self.fault)
            raise OSError(number, os.strerror(number))

    def _watched(self, name, real):
        def call(*arguments, **keywords):
            self.step(name, *arguments[: 2 if name in ("rename", "link") else 1])
            return real(*arguments, **keywords)

        return call

    def _opener(self, real):
        disk = self

        class Written(io.FileIO):
            def write(self, data):
                write = super().write
                disk.step("write", self.name, tear=lambda: write(data[: len(data) // 2]))
                return write(data)

        def call(path, mode="r", *arguments, **keywords):
            if mode in ("xb", "wb", "ab"):
                self.step("create", path)
                return io.BufferedWriter(Written(path, mode))
            if ".tracefix" in str(path):
                self.step("read", path)
            return real(path, mode, *arguments, **keywords)

        return call


def _path_of(file):
    return os.readlink(f"/proc/self/fd/{file}") if isinstance(file, int) else os.fspath(file)


def killed_before_the_end(function, path):
    """Leave all of a command's work but its last rename."""
    spare = shutil.copytree(path, path.with_name("spare"), symlinks=True)
    renames = [at for at, step in enumerate(Disk().run(function), 1) if step[0] == "rename"]
    shutil.rmtree(path)
    spare.rename(path)
    Disk("kill", renames[-1]).run(function)
    assert (path / ".tracefix/0001/unfinished.jsonl").exists()


def failing(number):
    def call(*_):
        raise OSError(number, os.strerror(number))

    return call


def without_hard_links(*_, **__):
    raise OSError(errno.EPERM, os.strerror(errno.EPERM))


def crashed_run(path):
    """Write four kernels: faulty, truncated with a raw file, never grouped, and truncated."""
    names = "".join(f"kernel-{number}.traceg\n" for number in range(1, 5))
    traces.folder(path, FAULTY, VALID[:-60], listing=f"MemcpyHtoD,0x7f0000001000,128\n{names}")
    (path / "kernel-2.trace").write_bytes(traces.raw_kernel())
    (path / "kernel-3.trace").write_bytes(traces.raw_kernel([[POST_EXIT_WARP]]))
    (path / "kernel-4.traceg").write_bytes(VALID[:-60])
    return path


def raw_run(path, lines=1):
    """Two complete raw kernels, the second with about four times that many lines."""
    long = [*VALID_WARP[:-1] * lines, VALID_WARP[-1]]
    second = traces.raw_kernel([[long, long]] * 2, number=2)
    return traces.folder(path, traces.raw_kernel(), second, suffix=".trace")
