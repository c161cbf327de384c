"""Reading a simulator's output: which kernel was running, and what went wrong."""

import os
import re
from collections.abc import Iterable
from functools import cached_property, partial
from typing import BinaryIO

from tracefix.simulators.long_logs import condensed
from tracefix.simulators.releases import RELEASES
from tracefix.trace import names
from tracefix.trace.containers.stream import CHUNK
from tracefix.trace.files import as_text

_NOISE = re.compile(r"\x1b\[[0-9;]{0,20}m|[\r\0]")
# The job monitor prints the end of each failed job's output, last line first, then its stderr.
_EXCERPT = re.compile(r"Last\s+\d{1,9}\s+lines?\s+of\s+(\S{0,4096})")
_UNOPENED = re.compile(r"Unable to open file: *(\S[^\n]{0,4096})")
_READING = re.compile(r"(?:Processing kernel|kernel command :) ([^\n]{1,4096})")
# These patterns are for text from `_without_spaces`.
_ACCEL_SIM = re.compile(
    r"(?i)accel-sim|gpgpu-?sim|Processingkernel|post-traces|tracer_tool|kernelslist"
)
_READING_WRAPPED = re.compile(
    r"(?:Processingkernel|kernelcommand:)"
    rf"(.{{1,1024}}?{names.SUFFIX_PATTERN})(?![\w.-]{{0,9}}/)"
)
_LAUNCH = re.compile(r"(?:uid:|bindtokernel)(\d{1,9})")
_KERNEL_ID = re.compile(r"-kernelid=(\d{1,9})")
_BUILD = re.compile(r"accelsim-commit-([0-9a-f]{7})")


def _without_spaces(text: str) -> str:
    """Return text with plain quotes and no white space, so that line wrapping does not matter."""
    return re.sub("[`\u2018\u2019]", "'", "".join(text.split()))


class Log:
    """The output of one job. Of a monitor excerpt with several failed jobs, it is the first."""

    def __init__(self, text: str) -> None:
        jobs = list(_EXCERPT.finditer(text))
        self._text = text[: jobs[1].start()] if len(jobs) > 1 else text
        self._flat = _without_spaces(self._text)
        # A line that was wrapped before the lines were reversed is complete only in this order.
        self._flat_reversed = _without_spaces("".join(reversed(self._text.splitlines())))
        launches = [int(number) for number in _LAUNCH.findall(self._flat)]
        self._is_backwards = bool(jobs) or launches[:1] > launches[-1:]
        # The simulator's count of launches.
        self.launch = max(launches, default=None)
        # The job's output file, if this is an excerpt of it.
        self.job_file = jobs[0][1] if jobs else None
        self.is_accel_sim = bool(_ACCEL_SIM.search(self._flat))

    def _latest(self, pattern: re.Pattern[str], text: str) -> str | None:
        found: list[str] = pattern.findall(text)
        return found[0 if self._is_backwards else -1].strip() if found else None

    @cached_property
    def kernel_path(self) -> str | None:
        """The last file that the simulator said it was reading."""
        path = self._latest(_READING_WRAPPED, self._flat)
        # Only an unbroken line keeps the spaces in a path.
        unwrapped = self._latest(_READING, self._text)
        return (
            unwrapped
            if unwrapped and path and _without_spaces(unwrapped).startswith(path)
            else path
        )

    @cached_property
    def kernel_id(self) -> int | None:
        """The id in the last kernel header that the simulator printed."""
        number = self._latest(_KERNEL_ID, self._flat)
        return int(number) if number else None

    @cached_property
    def unopened(self) -> str | None:
        """The file that the simulator said it could not open."""
        path = self._latest(_UNOPENED, self._text)
        return path and os.path.normpath(path)

    @cached_property
    def release(self) -> str | None:
        """The release that the build string names, if its commit is known."""
        commit = self._latest(_BUILD, self._flat)
        return next(
            (release.name for release in RELEASES.values() if commit in release.commits), None
        )

    def says(self, message: str) -> bool:
        """Return whether the log has a message, even if it is wrapped over several lines."""
        message = _without_spaces(message)
        return message in self._flat or message in self._flat_reversed

    def line_with(self, message: str) -> str:
        """Return the line that has a message, or the message itself if it is wrapped."""
        wanted = _without_spaces(message)
        lines = (line for line in self._text.splitlines() if wanted in _without_spaces(line))
        return next(lines, message).strip()[-300:]


def read_log(chunks: Iterable[bytes]) -> Log:
    """Read a log of any size, in bounded memory."""
    return Log(_NOISE.sub("", as_text(condensed(chunks))))


def read_log_file(file: BinaryIO) -> Log:
    """Read a log from a file that is open for reading bytes."""
    return read_log(iter(partial(file.read, CHUNK), b""))
