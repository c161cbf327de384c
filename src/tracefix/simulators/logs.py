"""Reading a simulator's output: which kernel was running, and what went wrong."""

import os
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from tracefix.simulators.releases import RELEASES
from tracefix.simulators.symptoms import CAUSES, SEGFAULT
from tracefix.trace.files import as_text
from tracefix.trace.text import whole_lines

# A log may have gigabytes. Its two ends are kept, and from between them lines with these words.
_END = 256 << 10
_WORDS = (
    b"Processing kernel ",
    b"ssert",
    b"ERROR",
    b"rror:",
    b"FATAL",
    b"ault",
    b"what()",
    b"nsupported",
    b"Unable",
)
_LINES_KEPT = 400
_LONGEST_LINE = 4096

_ESCAPE = re.compile(r"\x1b\[[0-9;]{0,20}m")
_OURS = re.compile(r"(?i)accel-sim|gpgpu-?sim|Processingkernel|post-traces|tracer_tool|kernelslist")
_KERNEL_PATH = r"([^\n]{0,4096}?kernel[^/\n]{0,255}?\.trace(?:g\.xz|g|z|\.xz|))"
_PROCESSING = re.compile(
    r"(?:Processing kernel|kernel command :) " + _KERNEL_PATH + r"\s*$", re.MULTILINE
)
_PROCESSING_WRAPPED = re.compile(r"(?:Processingkernel|kernelcommand:)" + _KERNEL_PATH)
_LAUNCH = re.compile(r"(?:uid:|bindtokernel)(\d{1,9})")
_KERNEL_ID = re.compile(r"-kernelid=(\d{1,9})")
_UNOPENED = re.compile(r"Unable to open file: *(\S[^\n]{0,4096})")
_EXCERPT = re.compile(r"Last\d{1,9}lines?of")
_BUILD = re.compile(r"accelsim-commit-([0-9a-f]{7})")

# Any program may print these.
GENERIC = (
    *(SEGFAULT, "std::bad_alloc", "Floating point exception", "vector::_M_range_check"),
    *("std::invalid_argument", "Unable to open file", "Compressed data is corrupt", "local_word"),
    "Assertion `k' failed",
)
_ALIASES = {"SIGSEGV": SEGFAULT, "SIGFPE": "Floating point exception"}


def squashed(text: str) -> str:
    """With plain quotes, and without spaces, so that wrapping does not matter."""
    return re.sub("[`\u2018\u2019]", "'", "".join(text.split()))


@dataclass(frozen=True)
class Log:
    text: str
    # The text squashed, and the same with its lines last first.
    forms: tuple[str, str]
    is_accel_sim: bool
    # The last file that the simulator said it was reading, and its count of launches.
    kernel_path: str | None
    launch: int | None
    kernel_id: int | None
    unopened: str | None
    release: str | None

    def says(self, message: str) -> bool:
        return any(squashed(message) in form for form in self.forms)

    def line_with(self, message: str) -> str:
        """The log's own line, unless wrapping has broken it."""
        lines = (line for line in self.text.splitlines() if squashed(message) in squashed(line))
        return next(lines, message).strip()[-300:]

    def failures(self) -> list[str]:
        """The messages of `symptoms` that it has, the most telling first."""
        found = [message for message in _messages() if self.says(message)]
        found += [message for alias, message in _ALIASES.items() if self.says(alias)]
        return sorted(
            found, key=lambda message: (message in GENERIC, message == SEGFAULT, -len(message))
        )


@cache
def _messages() -> list[str]:
    symptoms = (symptom for cause in CAUSES.values() for symptom in cause.symptoms)
    return list(dict.fromkeys(message for symptom in symptoms for message in symptom.messages))


def read_log(chunks: Iterable[bytes]) -> Log:
    text = _ESCAPE.sub("", as_text(_condensed(chunks)).replace("\r", "").replace("\0", ""))
    forms = squashed(text), squashed("\n".join(reversed(text.splitlines())))
    numbers = [int(number) for number in _LAUNCH.findall(forms[0])]
    ids = [int(number) for number in _KERNEL_ID.findall(forms[0])]
    # The job monitor prints a log's last lines last first.
    backwards = _EXCERPT.search(forms[0]) or any(
        each and each[0] > each[-1] for each in (numbers, ids)
    )
    latest = 0 if backwards else -1
    paths = _PROCESSING_WRAPPED.findall(forms[0])
    # Only an unbroken line keeps the spaces in a path.
    path = paths[latest] if paths else None
    path = next((each for each in _PROCESSING.findall(text) if squashed(each) == path), path)
    unopened = _UNOPENED.findall(text)
    builds = _BUILD.findall(forms[0])
    return Log(
        text,
        forms,
        bool(_OURS.search(forms[0])),
        path,
        numbers[latest] if numbers else None,
        ids[latest] if ids else None,
        os.path.normpath(unopened[latest].strip()) if unopened else None,
        next(
            (each.name for each in RELEASES.values() if builds and builds[0] in each.commits), None
        ),
    )


def _condensed(chunks: Iterable[bytes]) -> bytes:
    head = b""
    kept: deque[bytes] = deque(maxlen=_LINES_KEPT)
    last_kernel: list[bytes] = []
    tail: deque[bytes] = deque()
    tail_size = 0
    for piece in whole_lines(chunks):
        if len(head) < _END:
            head += piece[: 2 * _END]
            continue
        tail.append(piece[-2 * _END :])
        tail_size += len(tail[-1])
        while tail_size - len(tail[0]) >= _END:
            passed = tail.popleft()
            tail_size -= len(passed)
            last_kernel = _last_lines(passed, _WORDS[:1]) or last_kernel
            kept.extend(_last_lines(passed, _WORDS[1:]))
    return b"\n".join(
        [head + b"".join(tail)]
        if not last_kernel and not kept
        else [head, *kept, *last_kernel, b"".join(tail)]
    )


def _last_lines(piece: bytes, words: Iterable[bytes]) -> list[bytes]:
    starts = {piece.rfind(b"\n", 0, at) + 1 for at in map(piece.rfind, words) if at >= 0}
    return [piece[start : start + _LONGEST_LINE].partition(b"\n")[0] for start in sorted(starts)]
