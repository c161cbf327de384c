"""Running a program in a session of its own, under a time limit, and reading its output."""

import errno
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path
from threading import Event
from typing import Self

from tracefix.display import shell_word
from tracefix.errors import TracefixError
from tracefix.trace import limits

_POLL_SECONDS = 0.05
# No pipe holds more, so whatever follows comes from a child that has left the session.
_MAX_PIPE_BYTES = limits.MIB


class LimitedProcess:
    """A running program. Leaving the `with` block ends it and all that it started."""

    def __init__(self, arguments: list[str], directory: Path, seconds: float, stop: Event) -> None:
        """Start the program. Setting `stop`, in any thread, has the effect of the time limit."""
        self._deadline, self._stop = time.monotonic() + seconds, stop
        # The exit status, or minus the number of a signal. None if the program did not end in time.
        self.status: int | None = None
        try:
            self._process = subprocess.Popen(
                arguments,
                cwd=directory,
                env={**os.environ, "PWD": str(directory)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            reason = error.strerror
            if error.errno in (errno.ENOENT, errno.ENOEXEC):
                # The program itself was found earlier.
                reason = f"{reason}. If it is a script, check its #! line and its line endings"
            raise TracefixError(
                f"cannot run the simulator: {shell_word(arguments[0])}: {reason}"
            ) from error
        assert self._process.stdout is not None
        self._pipe = self._process.stdout
        self._is_ended = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end_session()
        self._pipe.close()

    @property
    def signal_name(self) -> str | None:
        """The description of the signal that ended the program before its time was up, if any."""
        return signal.strsignal(-self.status) if self.status and self.status < 0 else None

    def output(self) -> Iterator[bytes]:
        """Yield stdout and stderr as they come, until the program ends or its time is up.

        The end of the output is no guide, since a child may keep the pipe open for ever.
        """
        with selectors.DefaultSelector() as selector:
            selector.register(self._pipe, selectors.EVENT_READ)
            is_open = True
            while self._process.poll() is None and not self._is_time_up():
                if not is_open:
                    with suppress(subprocess.TimeoutExpired):
                        self._process.wait(_POLL_SECONDS)
                elif selector.select(_POLL_SECONDS):
                    yield (chunk := self._read())
                    is_open = bool(chunk)
            self.status = self._process.returncode
            self._end_session()
            if selector.select(0):
                yield self._read()

    def _read(self) -> bytes:
        return os.read(self._pipe.fileno(), _MAX_PIPE_BYTES)

    def _is_time_up(self) -> bool:
        return self._stop.is_set() or time.monotonic() > self._deadline

    def _end_session(self) -> None:
        if not self._is_ended:
            self._is_ended = True
            session = self._process.pid
            _kill_group(session)
            # `timeout`, and a shell with job control, start process groups of their own.
            for group in _groups_in(session):
                _kill_group(group)
            self._process.wait()


def _kill_group(group: int) -> None:
    # macOS refuses the signal if only zombies are left.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _groups_in(session: int) -> set[int]:
    """Return the process groups of a session, or none on a system without /proc."""
    groups = set()
    for name in glob("[0-9]*", root_dir="/proc"):
        with suppress(ProcessLookupError, PermissionError):
            if os.getsid(int(name)) == session:
                groups.add(os.getpgid(int(name)))
    return groups
