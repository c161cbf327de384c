"""Reading the text of a run: which program wrote it, where it was, and what went wrong."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from tracefix.simulators.logged_options import KERNEL_LIST
from tracefix.simulators.logged_release import release_of_commit
from tracefix.simulators.runs import Run, runs_in
from tracefix.trace import names
from tracefix.trace.files import as_text
from tracefix.trace.patterns import lazy_pattern

# "simulator" is Accel-Sim running traces, and "ptx" is GPGPU-Sim running a program's PTX.
Program = Literal["simulator", "ptx", "tracer", "post-processor"]

_NOISE = lazy_pattern(r"\x1b\[[0-9;]{0,20}m|[\r\0]")
_UNOPENED = lazy_pattern(r"Unable to open file: *(\S[^\n]{0,4096})")
_READING = lazy_pattern(r"(?:Processing kernel|kernel command :) ([^\n]{1,4096})")
_TRACED = lazy_pattern(
    rf"(?m)(?:Writing results to|Processing file) (.{{1,4096}}{names.SUFFIX_PATTERN}) *$"
)
# The lines that have a kernel's name, a path or an option's description, and so any word at all.
# An assertion, or the shell's report of a signal, may follow such a line that was left unfinished.
_NAMING = lazy_pattern(
    r"^(?!.*Assertion `|.*: line \d+: +\d+ )"
    r"(-|doing|.*?(kernel[ _]name|bind to kernel|Processing |kernel command))"
)
_CRASH = lazy_pattern(
    r"Assertion .*failed|terminate called|what\(\):|FATAL|fatal *:|ERROR( file| \*\*|:)"
    r"|Segmentation fault|Floating point exception|Bus error|Illegal instruction|\bAborted\b"
    r"|\bKilled\b|double free|malloc\(\):|free\(\):|stack smashing|No space left|quota exceeded"
)
_ERROR = lazy_pattern(
    _CRASH.pattern + r"|ERROR|[Ee]rror\b.*:|Unable to|Cannot |No such file|not found|[Uu]nsupported"
)
# The shell says only how a program ended. The program's own last words say more.
_FROM_SHELL = lazy_pattern(r"\b(Aborted|Killed|Segmentation fault|Floating point exception)\b")
# These are for text from `_without_spaces`.
_ACCEL_SIM = lazy_pattern(r"(?i)accel-sim|gpgpu-?sim|Processingkernel|kernelslist")
_READING_WRAPPED = lazy_pattern(
    r"(?:Processingkernel|kernelcommand:)"
    rf"(.{{1,1024}}?{names.SUFFIX_PATTERN})(?![\w.-]{{0,9}}/)"
)
_LAUNCH = lazy_pattern(r"(?:uid:|bindtokernel)(\d{1,9})")
_KERNEL_ID = lazy_pattern(r"-kernelid=(\d{1,9})")
_MAX_QUOTED = 300


def _without_spaces(text: str) -> str:
    """Return text with plain quotes and no white space, so that line wrapping does not matter."""
    flat = "".join(text.split())
    return flat.replace("`", "'").replace("\u2018", "'").replace("\u2019", "'")


def _quoted(line: str) -> str:
    """Return the end of a line, without any unfinished stdout before an assertion."""
    start = line.rfind("accel-sim.out: ") if "Assertion `" in line else 0
    return line[max(start, 0) :].strip()[-_MAX_QUOTED:]


class Log:
    """The output of one run. It may be an excerpt, with its lines wrapped or in reverse order."""

    def __init__(self, run: Run, may_have_earlier_errors: bool = False) -> None:
        self.run = run
        # Whether it ends with a file that has the stderr of earlier failed runs too.
        self.may_have_earlier_errors = may_have_earlier_errors

    @cached_property
    def text(self) -> str:
        """The part of the output that was kept."""
        return _NOISE.sub("", as_text(self.run.text)) if self.run.text else ""

    @cached_property
    def _flat(self) -> str:
        return _without_spaces(self.text)

    @cached_property
    def _flat_reversed(self) -> str:
        # A line that was wrapped before the lines were reversed is complete only in this order.
        if self.run.build is not None and not self.is_backwards:
            return ""
        return _without_spaces("".join(reversed(self.text.splitlines())))

    @cached_property
    def _launches(self) -> list[int]:
        return [int(number) for number in _LAUNCH.findall(self._flat)] if self.text else []

    @property
    def is_backwards(self) -> bool:
        """Whether the last line comes first, so that the states of `run.launches` mean nothing."""
        return bool(self.run.job_file) or self._launches[:1] > self._launches[-1:]

    @property
    def launch(self) -> int | None:
        """The simulator's count of launches."""
        return max(self._launches, default=None)

    @property
    def release(self) -> str | None:
        """The release that the build string names, if its commit is known."""
        return release_of_commit(self.run)

    @property
    def has_ended(self) -> bool:
        """Whether the simulator reached its normal end."""
        return self.run.ending != "interrupted" or self.says("*** exit detected ***")

    @property
    def has_stopped_at_start_up(self) -> bool:
        """Whether the log has the simulator's start, and ends before it opens a kernel."""
        return self.run.build is not None and not (self.run.launches or self.kernel_path)

    @property
    def has_simulator_output(self) -> bool:
        """Whether Accel-Sim's front end has certainly started."""
        run = self.run
        is_parsed = run.build is not None or run.launches or KERNEL_LIST in run.options
        return bool(is_parsed) or self.says("Accel-Sim [build")

    @property
    def has_tracer_output(self) -> bool:
        """Whether NVBit or the tracer was loaded."""
        return any(map(self.says, ("NVBit (NVidia", "tracer_tool", "nvbit_at_"))) or bool(
            self.traced_path and self.says("Writing results to")
        )

    @cached_property
    def program(self) -> Program | None:
        """The last of Accel-Sim's programs that wrote to the log, if any did."""
        if self.has_simulator_output or self.kernel_path:
            return "simulator"
        if self.says("GPGPU-Sim PTX") or self.says("GPGPU-Sim Simulator Version"):
            return "ptx"
        if self.traced_path and self.says("Processing file"):
            return "post-processor"
        if self.has_tracer_output:
            return "tracer"
        if self.says("post-traces"):
            return "post-processor"
        return "simulator" if _ACCEL_SIM.search(self._flat) else None

    def _latest(self, pattern: re.Pattern[str], text: str) -> str | None:
        found: list[str] = pattern.findall(text) if text else []
        return found[0 if self.is_backwards else -1].strip() if found else None

    @cached_property
    def kernel_path(self) -> str | None:
        """The last file that the simulator said it was reading."""
        if not self.run.text and self.run.launches:
            return self.run.launches[-1].path
        path = self._latest(_READING_WRAPPED, self._flat)
        # Only an unbroken line keeps the spaces in a path.
        unwrapped = self._latest(_READING, self.text)
        return (
            unwrapped
            if unwrapped and path and _without_spaces(unwrapped).startswith(path)
            else path
        )

    @cached_property
    def traced_path(self) -> str | None:
        """The last raw file that the tracer or the post-processor said it was working on."""
        path = self._latest(_TRACED, self.text)
        return path and os.path.normpath(path)

    @cached_property
    def kernel_id(self) -> int | None:
        """The id in the last kernel header that the simulator printed."""
        number = self._latest(_KERNEL_ID, self._flat)
        return int(number) if number else None

    @cached_property
    def unopened(self) -> str | None:
        """The file that the simulator said it could not open."""
        path = self._latest(_UNOPENED, self.text)
        return path and os.path.normpath(path)

    @cached_property
    def last_error(self) -> str | None:
        """The last line that reports an error of any kind."""
        return self._last_line_like(_ERROR)

    @cached_property
    def crash(self) -> str | None:
        """The last line that reports an error after which a program cannot have gone on."""
        return self._last_line_like(_CRASH)

    def _last_line_like(self, pattern: re.Pattern[str]) -> str | None:
        from_shell = None
        for line in map(str.strip, reversed(self.text.splitlines())):
            end = line[-2 * _MAX_QUOTED :]
            if not pattern.search(end) or _NAMING.search(line):
                continue
            if not _FROM_SHELL.search(end):
                return _quoted(end)
            from_shell = from_shell or end[-_MAX_QUOTED:]
        return from_shell

    def says(self, message: str) -> bool:
        """Return whether the log has a message, even if it is wrapped over several lines."""
        message = _without_spaces(message)
        return message in self._flat or message in self._flat_reversed

    def line_with(self, message: str) -> str:
        """Return the line that has a message, or the message itself if it is wrapped."""
        wanted = _without_spaces(message)
        lines = (line for line in self.text.splitlines() if wanted in _without_spaces(line))
        return _quoted(next(lines, message))


def read_log(chunks: Iterable[bytes]) -> Log:
    """Read the last run in a log of any size."""
    return Log(runs_in(chunks)[-1])
