"""Reading a simulator's log into the kernels that it ran, their counters, and how it ended.

    for run in read_runs("job.o1.gz", counters=["L2_total_cache_misses"]):
        for launch in run.launches:
            print(launch.file, launch.state, launch.counters.get(INSTRUCTIONS))
        print(run.ending)

The log is read once, in chunks. Memory grows with the number of kernels, not with the log's size.
`instruction_counts.py` says which values of `gpu_sim_insn` agree with a trace.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tracefix.errors import TracefixError
from tracefix.simulators.launches import (
    CYCLES,
    INSTRUCTIONS,
    TOTAL_CYCLES,
    TOTAL_INSTRUCTIONS,
    Ending,
    Launch,
    LaunchTracker,
    State,
)
from tracefix.simulators.log_files import LogSource, log_chunks
from tracefix.simulators.logged_options import MAX_PREAMBLE_BYTES, options_in
from tracefix.simulators.long_logs import ERROR_WORDS, PROGRESS_WORDS, Condenser
from tracefix.trace import _scanner, limits
from tracefix.trace.files import as_text
from tracefix.trace.patterns import lazy_pattern

__all__ = [
    "CYCLES",
    "INSTRUCTIONS",
    "TOTAL_CYCLES",
    "TOTAL_INSTRUCTIONS",
    "Ending",
    "Launch",
    "Run",
    "State",
    "read_runs",
    "runs_in",
]


@dataclass
class Run:
    """One start of the simulator, or one job in the job monitor's output."""

    # In the order of the kernel list. Kernels that the simulator never came to are absent.
    launches: list[Launch] = field(default_factory=list)
    ending: Ending = "interrupted"
    # The last value of each counter, which for a cumulative one is the run's total.
    counters: dict[str, int | float] = field(default_factory=dict)
    # How many times the statistics were printed. In PTX mode, only this counts the kernels.
    reports: int = 0
    # The build string in Accel-Sim's first line, if the log has that line.
    build: str | None = None
    # The options that the simulator printed at its start, with their values.
    options: Mapping[str, str] = field(default_factory=dict)
    # The job's output file, if this is the job monitor's excerpt of it.
    job_file: str | None = None
    # The parts of the output that can explain a failure. It is empty if kernels were launched and
    # the simulator reached its end.
    text: bytes = field(default=b"", repr=False)

    def in_state(self, *states: State) -> list[Launch]:
        """Return the launches that are in any of these states."""
        return [launch for launch in self.launches if launch.state in states]


def read_runs(source: LogSource, counters: Iterable[str] = ()) -> list[Run]:
    """Return the runs in a log: one, unless it has several jobs or starts of the simulator.

    Args:
        source: A plain, gzip or xz log. TracefixError is raised if it cannot be read.
        counters: The names to collect from `NAME = NUMBER` lines, besides `gpu_sim_insn` and
            `gpu_tot_sim_insn`. A name has at least four characters. If `*` follows them, it stands
            for all that begin so, as in `L2_cache_stats_breakdown[*`.
    """
    return runs_in(log_chunks(source), counters)


def runs_in(chunks: Iterable[bytes], counters: Iterable[str] = ()) -> list[Run]:
    """Return the runs in the text of a log. See `read_runs`."""
    names = dict.fromkeys([INSTRUCTIONS, TOTAL_INSTRUCTIONS, *counters])
    reader = _LogReader([*_LAUNCH_LINES, *map(_counter_line, names)])
    for piece, start, end in _line_ranges(chunks):
        reader.feed(piece, start, end)
    return [*reader.runs, reader.current.finish()]


def _line_ranges(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """Yield ranges of whole lines, without copying more than the line that spans two chunks."""
    held = b""
    for chunk in chunks:
        start, end = chunk.find(b"\n") + 1, chunk.rfind(b"\n") + 1
        if start or len(held) > limits.LINE:
            line, held = held + chunk[:start], b""
            yield line, 0, len(line)
        if start < end:
            yield chunk, start, end
        held += chunk[end:]
    yield held, 0, len(held)


class _Line(NamedTuple):
    """A kind of line, which is looked for by a word. The pattern must match where that starts."""

    word: bytes
    pattern: re.Pattern[bytes]
    # None for a line that may start a run.
    note: Callable[[LaunchTracker, re.Match[bytes]], None] | None = None


def _line(
    word: bytes, rest: bytes, note: Callable[[LaunchTracker, re.Match[bytes]], None] | None = None
) -> _Line:
    return _Line(word, re.compile(re.escape(word) + rest), note)


def _counter_line(name: str) -> _Line:
    names = re.escape(name).replace(r"\*", r"[^\s=]{0,200}")
    # A number at the very end of a log may be truncated.
    number = r"(-?(?:\d{1,20}(?:\.\d{1,20})?(?:e[-+]?\d{1,3})?|nan|inf))(?=[\s%\x1b])"
    start = r"(?:(?<![\w\]])|(?<=[\d\[]m))"  # The start of a word, or the end of a colour code.
    pattern = re.compile(rf"{start}({names}) {{0,80}}= {{0,80}}{number}".encode())
    return _Line(name.partition("*")[0].encode(), pattern, LaunchTracker.count)


_BANNER = _line(b"Accel-Sim [build", rb" ?([^\]\n]{0,200})")
# The shell or the loader could not start the simulator, so no banner follows.
_FAILED_START = _line(
    b"accel-sim.out: ",
    rb"(?:error while loading|symbol lookup|No such file|(?:command )?not found|Permission denied)",
)
# What they print before that: a script's line, and a folder. Other programs print their own name.
_BEFORE_FAILED_START = lazy_pattern(rb"(?:.{1,4096}: (?:line )?\d{1,9}: )?\S{0,4096}")
# The job monitor prints the end of each failed job's output, last line first, then its stderr.
_EXCERPT = lazy_pattern(rb" lines? of\s{1,80}([^\s\x1b]{1,4096})")
_EXCERPT_TITLE = lazy_pattern(rb"Last \d{1,9}\Z")
_LAUNCH_LINES = (
    _BANNER,
    _FAILED_START,
    _Line(b" line of ", _EXCERPT),
    _Line(b" line of\n", _EXCERPT),
    _Line(b" lines of", _EXCERPT),
    _line(PROGRESS_WORDS[0], rb"([^\r\n\x1b]{1,4096})", LaunchTracker.read),
    _line(b"-cuda stream id = ", rb"(\d{1,20})", LaunchTracker.set_stream),
    _line(b"Header info loaded", b"", LaunchTracker.load),
    _line(
        PROGRESS_WORDS[1],
        rb"(?:name: (\S{0,65536}+[^\n]{0,4096}?) uid: (\d{1,9})(?: cuda_stream_id: (\d{1,20}))?"
        rb"|command : )",
        LaunchTracker.launch,
    ),
    _line(b"Destroy streams for kernel ", rb"(\d{1,9})", LaunchTracker.destroy),
    _line(b"kernel_name = ", rb"([^\r\n\x1b]{1,65536})", LaunchTracker.name_report),
    _line(b"kernel_launch_uid = ", rb"(\d{1,9})(?=\s)", LaunchTracker.start_report),
    _line(b"break due to reaching the maximum", b"", LaunchTracker.stop),
    _line(b"exit detected ***", b"", LaunchTracker.exit),
)


class _RunReader:
    """What has been read of one run."""

    def __init__(self, job_file: str | None = None) -> None:
        self.run = Run(job_file=job_file)
        self.tracker = LaunchTracker()
        self.condenser = Condenser()
        # The text from the banner to the first kernel, which has the options.
        self.preamble = b""
        # A job's script, or the rest of an earlier run, may mention kernels before the banner.
        self.launches_before_preamble = 0

    @property
    def has_begun(self) -> bool:
        """Whether a banner would be that of another run, and not this one's."""
        return self.run.build is not None or self.tracker.ending != "interrupted"

    def start_preamble(self) -> None:
        """Forget the text before the banner."""
        self.preamble, self.launches_before_preamble = b"", len(self.tracker.launches)

    def add_preamble(self, piece: bytes, start: int, end: int) -> None:
        """Add `piece[start:end]` to the preamble, unless the first kernel has been read."""
        if len(self.tracker.launches) == self.launches_before_preamble:
            room = MAX_PREAMBLE_BYTES - len(self.preamble)
            self.preamble += piece[start : min(end, start + room)]

    def finish(self) -> Run:
        run, tracker = self.run, self.tracker
        run.launches, run.ending = tracker.launches, tracker.ending
        run.counters, run.reports = tracker.counters, tracker.reports
        run.options = options_in(self.preamble)
        if run.ending == "interrupted" or run.job_file or not run.in_state("finished", "stopped"):
            run.text = self.condenser.text()
        return run


class _LogReader:
    """Divides a log into runs, and gives each its lines."""

    def __init__(self, lines: list[_Line]) -> None:
        self.runs: list[Run] = []
        self.current = _RunReader()
        # For each word, how to match its line and note it. Of an error, only the place matters.
        self._kinds = [
            *((line.word, line.pattern.match, line.note) for line in lines),
            *((word, None, None) for word in ERROR_WORDS),
        ]
        self._words = tuple(word for word, _, _ in self._kinds)
        # The piece that is being read, where the current run and its preamble start in that, and
        # where each word occurs in that run.
        self._piece = b""
        self._run_start = self._preamble_start = 0
        self._offsets: defaultdict[bytes, list[int]] = defaultdict(list)

    def feed(self, piece: bytes, start: int, end: int) -> None:
        """Read the next lines of the log, which are `piece[start:end]`."""
        self._piece, self._run_start, self._preamble_start = piece, start, start
        offsets, kinds = self._offsets, self._kinds
        for index, offset in _scanner.find_words(piece, start, end, self._words):
            word, match_at, note = kinds[index]
            offsets[word].append(offset)
            if not (match_at and (match := match_at(piece, offset))):
                continue
            if note is None:
                self._follow_title(word, match)
                continue
            current = self.current
            if len(current.tracker.launches) == current.launches_before_preamble:
                # This line may be the first kernel's, which ends the preamble.
                current.add_preamble(piece, self._preamble_start, offset)
                self._preamble_start = offset
            note(current.tracker, match)
        self._add_text(end)

    def _follow_title(self, word: bytes, match: re.Match[bytes]) -> None:
        start, current = match.start(), self.current
        if word == _BANNER.word:
            if current.has_begun and not current.run.job_file:
                self._start_run(start, None, keep_current=True)
            self.current.run.build = as_text(match[1])
            self.current.start_preamble()
            self._preamble_start = start
        elif word == _FAILED_START.word:
            has_ended = current.tracker.ending != "interrupted" and not current.run.job_file
            line_start = self._piece.rfind(b"\n", max(start - limits.LIST_LINE, 0), start) + 1
            if has_ended and _BEFORE_FAILED_START.fullmatch(self._piece, line_start, start):
                self._start_run(start, None, keep_current=True)
        elif title := _EXCERPT_TITLE.search(self._piece, max(start - 20, self._run_start), start):
            # What comes before the first excerpt is only the monitor's table of jobs.
            is_run = current.has_begun or bool(current.run.job_file)
            self._start_run(title.start(), as_text(match[1]), keep_current=is_run)

    def _start_run(self, start: int, job_file: str | None, keep_current: bool) -> None:
        self._add_text(start)
        if keep_current:
            self.runs.append(self.current.finish())
        if len(self.runs) == limits.LOG_RUNS:
            raise TracefixError(f"a log has more runs than the limit of {limits.LOG_RUNS:,}")
        self.current = _RunReader(job_file)
        self._run_start = self._preamble_start = start

    def _add_text(self, end: int) -> None:
        """Give the current run its part of the piece."""
        self.current.add_preamble(self._piece, self._preamble_start, end)
        self.current.condenser.add(self._piece, self._run_start, end, self._offsets)
        self._offsets.clear()
