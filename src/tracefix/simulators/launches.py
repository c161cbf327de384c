"""Following each kernel of a run through the lines that the simulator prints about it."""

import re
import sys
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from tracefix.errors import TracefixError
from tracefix.trace import limits
from tracefix.trace.files import as_text

# These two count from the end of the previous kernel. Nearly all others, such as the next two and
# the cache counters, are cumulative: they count from the start of the run.
INSTRUCTIONS = "gpu_sim_insn"
CYCLES = "gpu_sim_cycle"
TOTAL_INSTRUCTIONS = "gpu_tot_sim_insn"
TOTAL_CYCLES = "gpu_tot_sim_cycle"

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
    # name are None if the log lacks the line that has them.
    path: str | None = None
    # The kernel's name, which is printed at the launch.
    name: str | None = None
    stream: int = 0
    # Whether the simulator got to the end of its header.
    is_loaded: bool = False
    state: State = "waiting"
    # The values that were printed when it ended. A counter that was not printed is absent.
    counters: dict[str, int | float] = field(default_factory=dict)
    # It ran together with another kernel, so its counters are not its own. Only the run's totals
    # mean anything then.
    is_concurrent: bool = False

    @property
    def file(self) -> str | None:
        """The name of its file, without the folder."""
        return self.path and self.path.rpartition("/")[2]


@lru_cache(maxsize=256)
def _interned(spelt: bytes) -> str:
    """Return a name or path as text that all launches share."""
    return sys.intern(as_text(spelt).strip())


class LaunchTracker:
    """The launches of one run. Each public method takes a line, as `runs.py` has matched it."""

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self.ending: Ending = "interrupted"
        # The last value of each counter.
        self.counters: dict[str, int | float] = {}
        # How many times the statistics were printed.
        self.reports = 0
        self._waiting: dict[int, Launch] = {}
        self._running: dict[int, Launch] = {}
        self._running_by_stream: dict[int, int] = {}
        # The kernels that have just ended. The statistics that follow are theirs.
        self._ended: list[Launch] = []
        self._has_statistics = False
        # Whether the log says what becomes of a kernel that has been read.
        self._reports_launches = False
        self._reported_name: str | None = None

    def read(self, line: re.Match[bytes]) -> None:
        """Note that the simulator has opened a kernel's file."""
        self._add(_interned(line[1]))

    def set_stream(self, line: re.Match[bytes]) -> None:
        """Note the `-cuda stream id` of the header that is being read."""
        if self.launches:
            self.launches[-1].stream = int(line[1])

    def load(self, _line: re.Match[bytes]) -> None:
        """Note that the header has been read to its end."""
        if self.launches:
            self.launches[-1].is_loaded = True

    def launch(self, line: re.Match[bytes]) -> None:
        """Note that a kernel has started."""
        self._reports_launches = True
        # Before 2022 the line had neither the name nor the number, and no kernel was read ahead.
        name, stream = line[1], line[3]
        uid = int(line[2]) if line[2] else next(reversed(self._waiting), len(self.launches) + 1)
        if uid not in self._waiting:
            # The log lacks its start, so the numbering of the kernels that were read was wrong.
            if not self._waiting:
                self._add(None)
            self._waiting[uid] = self._waiting.pop(next(iter(self._waiting)))
        launch = self._waiting.pop(uid)
        launch.uid, launch.state = uid, "running"
        if name is not None:
            launch.name = _interned(name)
        if stream:
            launch.stream = int(stream)
        # A stream runs one kernel at a time, even if the log does not show where that ends.
        if earlier := self._running.pop(self._running_by_stream.get(launch.stream, -1), None):
            earlier.state = "finished"
        self._running[uid], self._running_by_stream[launch.stream] = launch, uid
        self._ended = []
        if len(self._running) > 1:
            launch.is_concurrent = next(iter(self._running.values())).is_concurrent = True

    def destroy(self, line: re.Match[bytes]) -> None:
        """Note that the simulator has deleted a kernel, which it may never have launched."""
        self._reports_launches = True
        uid = int(line[1])
        if self._has_statistics:
            self._ended, self._has_statistics = [], False
        if uid in self._waiting:
            self._waiting.pop(uid).state = "dropped"
        elif uid in self._running:
            self._finish(uid)

    def name_report(self, line: re.Match[bytes]) -> None:
        """Note the kernel's name at the top of its statistics."""
        self._reported_name = _interned(line[1])

    def start_report(self, line: re.Match[bytes]) -> None:
        """Note whose statistics follow, which matters if the log was filtered down to those."""
        if launch := self._waiting.pop(int(line[1]), None):
            launch.name, launch.state = self._reported_name, "finished"
            self._ended = [launch]

    def count(self, line: re.Match[bytes]) -> None:
        """Note a counter's value."""
        spelt, number = line.groups()
        name, value = _interned(spelt), int(number) if number.isdigit() else float(number)
        if not self._reports_launches and len(self._waiting) == 1:
            # The statistics are all that shows that the kernel ran.
            self._running, self._waiting, self._ended = self._waiting, {}, []
        if not self._ended and len(self._running) == 1:
            self._finish(next(iter(self._running)))  # A fork may print nothing else about its end.
        self._has_statistics = True
        self.reports += name == INSTRUCTIONS
        self.counters[name] = value
        if self._ended:
            self._ended[0].counters.setdefault(name, value)

    def stop(self, _line: re.Match[bytes]) -> None:
        """Note that a limit has ended the run."""
        self.ending = "limit"
        for launch in [*self._ended, *self._running.values()]:
            launch.state = "stopped"
        self._running.clear()

    def exit(self, _line: re.Match[bytes]) -> None:
        """Note that the run has reached its end."""
        if self.ending != "limit":
            self.ending = "exit"
        for uid in list(self._running):
            self._finish(uid)

    def _add(self, path: str | None) -> None:
        if len(self.launches) == limits.LIST_LINES:
            raise TracefixError(f"a log has more kernels than the limit of {limits.LIST_LINES:,}")
        launch = Launch(self.launches[-1].uid + 1 if self.launches else 1, path)
        self.launches.append(launch)
        self._waiting[launch.uid] = launch

    def _finish(self, uid: int) -> None:
        launch = self._running.pop(uid)
        launch.state = "finished"
        self._ended.append(launch)
