"""Reading a simulator's log into the kernels that it ran, their counters, and how it ended.

    for run in read_runs("job.o1.gz", counters=["L2_total_cache_misses"]):
        for launch in run.launches:
            print(launch.file, launch.state, launch.counters.get(INSTRUCTIONS))
        print(run.ending)

The log is read once, in chunks. Memory grows with the number of kernels, not with the log's size.
`instruction_counts.py` says which values of `gpu_sim_insn` agree with a trace.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from tracefix.simulators.log_files import LogSource, log_chunks
from tracefix.trace.containers.stream import complete_lines
from tracefix.trace.files import as_text

# These two count from the end of the previous kernel. Nearly all others, such as the next two and
# the cache counters, are cumulative: they count from the start of the run.
INSTRUCTIONS = "gpu_sim_insn"
CYCLES = "gpu_sim_cycle"
TOTAL_INSTRUCTIONS = "gpu_tot_sim_insn"

# waiting   Its header was read, and the log ends before its launch.
# dropped   The simulator discarded it without launching it.
# running   It was launched, and the log ends before it does.
# stopped   It was running, or had just finished, when a `-gpgpu_max_*` limit ended the run.
# finished  The simulator says that it ran to its end.
State = Literal["waiting", "dropped", "running", "stopped", "finished"]

# exit         The simulator reached its normal end. Kernels may still have been dropped.
# limit        A `-gpgpu_max_*` option ended the run. The exit status is 0 all the same.
# interrupted  The log has no end: the run failed, was killed, or is still going. This includes
#              `unsupported binary version`, after which the exit status is 0.
Ending = Literal["exit", "limit", "interrupted"]


@dataclass(slots=True)
class Launch:
    """One kernel line of the kernel list, as far as the simulator got with it."""

    # The simulator's number for it: its position among the list's kernel lines, counted from 1.
    uid: int
    # The file as the log gives it, which is usually relative to the run's folder. This and the
    # next two are None if the log lacks the line that has them.
    path: str | None = None
    # The `-kernel id` of its header.
    id: int | None = None
    # The kernel's name, which is printed at the launch.
    name: str | None = None
    stream: int = 0
    state: State = "waiting"
    # The values that were printed when it ended. A counter that was not printed is absent.
    counters: dict[str, int | float] = field(default_factory=dict)
    # It ran together with another kernel, so its counters are not its own. Only the run's totals
    # mean anything then.
    is_concurrent: bool = False

    @property
    def file(self) -> str | None:
        """The name of its file, without the folder."""
        return self.path and os.path.basename(self.path)


@dataclass
class Run:
    """One start of the simulator."""

    # In the order of the kernel list. Kernels that the simulator never came to are absent.
    launches: list[Launch] = field(default_factory=list)
    ending: Ending = "interrupted"
    # The last value of each counter, which for a cumulative one is the run's total.
    counters: dict[str, int | float] = field(default_factory=dict)
    # The `-gpgpu_*` options that the simulator printed when it started, with their values.
    options: dict[str, str] = field(default_factory=dict)

    def in_state(self, *states: State) -> list[Launch]:
        """Return the launches that are in any of these states."""
        return [launch for launch in self.launches if launch.state in states]


def read_runs(source: LogSource, counters: Iterable[str] = ()) -> list[Run]:
    """Return the runs in a log: one, unless the simulator was started several times.

    Args:
        source: A plain, gzip or xz log. TracefixError is raised if it cannot be read.
        counters: The names to collect from `NAME = NUMBER` lines, besides `gpu_sim_insn`,
            `gpu_sim_cycle` and `gpu_tot_sim_insn`. A name that ends in `*` stands for all that
            begin so, as in `L2_cache_stats_breakdown[*`.
    """
    wanted = [INSTRUCTIONS, CYCLES, TOTAL_INSTRUCTIONS, *counters]
    names = "|".join(re.escape(name).replace(r"\*", r"[^\s=]*") for name in wanted)
    pattern = re.compile(f"{_EVENTS}|(?<![\\w\\]])(?P<counter>{names}) *= *{_NUMBER}".encode())
    trackers = [_Tracker()]
    for piece in complete_lines(log_chunks(source)):
        for event in pattern.finditer(piece):
            if event["banner"] and trackers[-1].has_started:
                trackers.append(_Tracker())
            trackers[-1].follow(event)
    return [tracker.run for tracker in trackers]


_NUMBER = r"(?P<value>-?(?:\d{1,20}(?:\.\d+)?(?:e[-+]?\d+)?|nan|inf))(?=[\s%])"
_EVENTS = (
    r"(?P<banner>Accel-Sim \[build)"
    r"|Processing kernel (?P<path>[^\r\n]{1,4096})"
    r"|-kernel id = (?P<id>\d{1,9})"
    r"|launching kernel name: (?P<name>[^\n]*?) uid: (?P<uid>\d{1,9})"
    r"(?: cuda_stream_id: (?P<stream>\d{1,20}))?"
    r"|Destroy streams for kernel (?P<destroyed>\d{1,9})"
    r"|(?P<option>-gpgpu_[\w:]{1,80}) +(?P<setting>\S{1,200}) #"
    r"|(?P<limit>break due to reaching the maximum)"
    r"|(?P<exit>\*\*\* exit detected \*\*\*)"
)


class _Tracker:
    """Follows the kernels of one run through the lines that the simulator prints about them."""

    def __init__(self) -> None:
        self.run = Run()
        self.has_started = False
        self._waiting: dict[int, Launch] = {}
        self._running: dict[int, Launch] = {}
        # The kernels that have just ended. The statistics that follow are theirs.
        self._ended: list[Launch] = []
        self._has_statistics = False

    def follow(self, event: re.Match[bytes]) -> None:
        self.has_started = True
        if event["counter"]:
            value = event["value"]
            self._count(as_text(event["counter"]), int(value) if value.isdigit() else float(value))
        elif event["path"]:
            self._read(as_text(event["path"]).strip())
        elif event["id"] and self.run.launches:
            self.run.launches[-1].id = int(event["id"])
        elif event["uid"]:
            self._launch(int(event["uid"]), as_text(event["name"]), int(event["stream"] or 0))
        elif event["destroyed"]:
            self._destroy(int(event["destroyed"]))
        elif event["option"]:
            self.run.options[as_text(event["option"])] = as_text(event["setting"])
        elif event["limit"]:
            self.run.ending = "limit"
            for launch in [*self._ended, *self._running.values()]:
                launch.state = "stopped"
        elif event["exit"] and self.run.ending != "limit":
            self.run.ending = "exit"
            for launch in self._running.values():
                launch.state = "finished"

    def _read(self, path: str | None) -> Launch:
        launches = self.run.launches
        launch = Launch(launches[-1].uid + 1 if launches else 1, path)
        launches.append(launch)
        self._waiting[launch.uid] = launch
        return launch

    def _launch(self, uid: int, name: str, stream: int) -> None:
        if uid not in self._waiting:
            # The log lacks its start, so the numbering of the kernels that were read was wrong.
            waiting = list(self._waiting.values()) or [self._read(None)]
            self._waiting = dict(enumerate(waiting, uid))
        launch = self._running[uid] = self._waiting.pop(uid)
        launch.uid, launch.name, launch.stream, launch.state = uid, name, stream, "running"
        self._ended = []
        if len(self._running) > 1:
            launch.is_concurrent = next(iter(self._running.values())).is_concurrent = True

    def _destroy(self, uid: int) -> None:
        if self._has_statistics:
            self._ended, self._has_statistics = [], False
        if uid in self._waiting:
            self._waiting.pop(uid).state = "dropped"
        elif uid in self._running:
            self._ended.append(self._running.pop(uid))
            self._ended[-1].state = "finished"

    def _count(self, name: str, value: int | float) -> None:
        if not self._ended and len(self._running) == 1:
            self._destroy(next(iter(self._running)))  # A fork may not print that line.
        self._has_statistics = True
        self.run.counters[name] = value
        if self._ended:
            self._ended[0].counters.setdefault(name, value)
