"""Reading a simulator's output: which kernel was running, and what went wrong."""

import os
import re
from collections.abc import Iterable
from functools import cached_property

from tracefix.simulators.long_logs import condensed
from tracefix.simulators.releases import RELEASES
from tracefix.simulators.symptoms import CAUSES, SEGFAULT
from tracefix.trace.files import as_text

# Any program may print these.
GENERIC = (
    *(SEGFAULT, "Floating point exception", "std::bad_alloc", "std::invalid_argument"),
    *("vector::_M_range_check", "Unable to open file", "Unsupported file type!", "local_word"),
    *("Compressed data is corrupt", "Unsupported address mode", "Assertion `k' failed"),
)
_ALIASES = {"SIGSEGV": SEGFAULT, "SIGFPE": "Floating point exception"}

_NOISE = re.compile(r"\x1b\[[0-9;]{0,20}m|[\r\0]")
# The job monitor prints the end of each failed job's output, last line first, then its stderr.
_EXCERPT = re.compile(r"Last\s+\d{1,9}\s+lines?\s+of\s+(\S{0,4096})")
_UNOPENED = re.compile(r"Unable to open file: *(\S[^\n]{0,4096})")
_READING = re.compile(r"(?:Processing kernel|kernel command :) ([^\n]{1,4096})")
# These are for squashed text.
_OURS = re.compile(r"(?i)accel-sim|gpgpu-?sim|Processingkernel|post-traces|tracer_tool|kernelslist")
_READING_WRAPPED = re.compile(
    r"(?:Processingkernel|kernelcommand:)(.{1,1024}?\.trace[gz]?(?:\.xz)?)(?![\w.-]{0,9}/)"
)
_LAUNCH = re.compile(r"(?:uid:|bindtokernel)(\d{1,9})")
_KERNEL_ID = re.compile(r"-kernelid=(\d{1,9})")
_BUILD = re.compile(r"accelsim-commit-([0-9a-f]{7})")


def _squashed(text: str) -> str:
    """With plain quotes, and without spaces, so that wrapping does not matter."""
    return re.sub("[`\u2018\u2019]", "'", "".join(text.split()))


class Log:
    """Of an excerpt with several failed jobs, the first."""

    def __init__(self, text: str) -> None:
        jobs = list(_EXCERPT.finditer(text))
        self._text = text[: jobs[1].start()] if len(jobs) > 1 else text
        self._flat = _squashed(self._text)
        # A line that was wrapped before the lines were reversed is whole only this way round.
        self._flat_reversed = _squashed("".join(reversed(self._text.splitlines())))
        launches = [int(number) for number in _LAUNCH.findall(self._flat)]
        self._is_backwards = bool(jobs) or launches[:1] > launches[-1:]
        # The simulator's count of launches.
        self.launch = max(launches, default=None)
        # The job's output file, if this is an excerpt of it.
        self.job_file = jobs[0][1] if jobs else None
        self.is_accel_sim = bool(_OURS.search(self._flat))

    def _latest(self, pattern: re.Pattern[str], text: str) -> str | None:
        found: list[str] = pattern.findall(text)
        return found[0 if self._is_backwards else -1].strip() if found else None

    @cached_property
    def kernel_path(self) -> str | None:
        """The last file that the simulator said it was reading."""
        path = self._latest(_READING_WRAPPED, self._flat)
        # Only an unbroken line keeps the spaces in a path.
        whole = self._latest(_READING, self._text)
        return whole if whole and path and _squashed(whole).startswith(path) else path

    @cached_property
    def kernel_id(self) -> int | None:
        number = self._latest(_KERNEL_ID, self._flat)
        return int(number) if number else None

    @cached_property
    def unopened(self) -> str | None:
        path = self._latest(_UNOPENED, self._text)
        return path and os.path.normpath(path)

    @cached_property
    def release(self) -> str | None:
        commit = self._latest(_BUILD, self._flat)
        return next((each.name for each in RELEASES.values() if commit in each.commits), None)

    def says(self, message: str) -> bool:
        message = _squashed(message)
        return message in self._flat or message in self._flat_reversed

    def line_with(self, message: str) -> str:
        """The log's own line, unless wrapping has broken it."""
        wanted = _squashed(message)
        lines = (line for line in self._text.splitlines() if wanted in _squashed(line))
        return next(lines, message).strip()[-300:]

    def failures(self) -> list[str]:
        """The messages of `symptoms` that it has, the most telling first."""
        symptoms = (symptom for cause in CAUSES.values() for symptom in cause.symptoms)
        known = {message: message for symptom in symptoms for message in symptom.messages}
        found = (message for sign, message in (known | _ALIASES).items() if self.says(sign))
        return sorted(
            (message for message in found if self.is_accel_sim or message not in GENERIC),
            key=lambda message: (message in GENERIC, message == SEGFAULT, -len(message)),
        )


def read_log(chunks: Iterable[bytes]) -> Log:
    return Log(_NOISE.sub("", as_text(condensed(chunks))))
