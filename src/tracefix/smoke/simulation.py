"""Running the simulator on one part, and deciding from its log whether the part passed."""

import os
import shutil
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

from tracefix.display import plural
from tracefix.simulators.instruction_counts import ExpectedCount, expected_count
from tracefix.simulators.logged_options import KERNEL_LIST
from tracefix.simulators.logs import Log
from tracefix.simulators.runs import INSTRUCTIONS, TOTAL_INSTRUCTIONS, runs_in
from tracefix.smoke.command import SimulatorCommand
from tracefix.smoke.parts import Part
from tracefix.smoke.process import LimitedProcess
from tracefix.trace import limits, names
from tracefix.trace.kernel import Kernel

Status = Literal["failed", "not tested", "passed"]

# Of a longer log, this much of the start and this much of the end are kept.
_KEPT_LOG_BYTES = 4 * limits.MIB


class Outcome(NamedTuple):
    """How the simulation of a part went."""

    part: Part
    status: Status
    # What was wrong with the run, in words that follow "the simulator".
    problem: str = ""
    # None if the simulator was not started, or did not end in time.
    log: Log | None = None
    # The first of the part's launches that was not simulated.
    unsimulated: str | None = None
    # Whether the time limit or a `-gpgpu_max_*` option ended the run.
    is_limited: bool = False
    # The description of the signal that ended the run, which is also the log's last line.
    signal_name: str | None = None


class Simulator:
    """Runs parts with the user's command. Several threads may use it at once."""

    def __init__(self, command: SimulatorCommand, time_limit: float) -> None:
        self._command, self.time_limit = command, time_limit
        self._stop = Event()
        # The trivial kernel, which runs first, shows whether this simulator says when it has ended.
        self._reports_its_end = False

    def stop(self) -> None:
        """End every run, and any that starts later."""
        self._stop.set()

    def run(self, part: Part) -> Outcome:
        """Simulate a part, and leave its log at `part.log_path`."""
        if part.refusal:
            return Outcome(part, "not tested", part.refusal)
        scratch = part.folder.with_suffix(".run")
        arguments, directory = self._command.prepare(scratch, part.folder / names.MAIN_LIST)
        with LimitedProcess(arguments, directory, self.time_limit, self._stop) as process:
            run = runs_in(_saving(_as_in_a_shell(process), part.log_path))[-1]
        shutil.rmtree(scratch, ignore_errors=True)
        if process.status is None:
            problem = f"did not end within the time limit of {self.time_limit:g} s"
            return Outcome(part, "not tested", problem, is_limited=True)
        log = Log(run)
        self._reports_its_end |= log.has_ended
        outcome = _audit(part, log, process.status, self._reports_its_end)
        outcome = outcome._replace(signal_name=process.signal_name)
        if outcome.status == "failed" and part.kind == "trivial" and _read_another_list(part, log):
            problem = f"read {log.run.options[KERNEL_LIST]}, and not the list that it was given"
            return outcome._replace(status="not tested", problem=problem)
        return outcome


def _read_another_list(part: Part, log: Log) -> bool:
    logged = log.run.options.get(KERNEL_LIST)
    return logged is not None and f"{part.folder.name}/" not in logged


def _as_in_a_shell(process: LimitedProcess) -> Iterator[bytes]:
    """Yield the output, and then the name of a fatal signal, which the diagnosis goes by."""
    yield from process.output()
    if process.signal_name:
        yield f"\n{process.signal_name}\n".encode()


def _saving(chunks: Iterable[bytes], path: Path) -> Iterator[bytes]:
    """Yield all of a log, and save it without its middle, so that a flood cannot fill the disk."""
    tail = bytearray()
    with open(path, "wb") as file:
        for chunk in chunks:
            if file.tell() < _KEPT_LOG_BYTES:
                file.write(chunk)
            else:
                tail += chunk
                del tail[:-_KEPT_LOG_BYTES]
            yield chunk
        file.write(tail)


def _audit(part: Part, log: Log, exit_status: int, should_report_end: bool) -> Outcome:
    """Compare a run with its part. Exit status 0 alone proves nothing."""
    run, failed = log.run, Outcome(part, "failed", log=log)
    finished = run.in_state("finished")
    if exit_status:
        return failed._replace(problem=_describe_exit(exit_status))
    if run.ending == "limit":
        problem = "was stopped by one of its -gpgpu_max_* options"
        return failed._replace(status="not tested", problem=problem, is_limited=True)
    if not part.launches:
        return failed._replace(problem="exited with status 0, but the list names no kernel")
    if len(finished) < len(part.launches):
        simulated = {launch.file for launch in finished}
        missed = (name for name in part.launches if os.path.basename(name) not in simulated)
        return failed._replace(
            problem=f"exited with status 0, but simulated {len(finished)} of "
            f"{plural(len(part.launches), 'kernel')}",
            unsimulated=next(missed, None),
        )
    # A pipe to `tee` hides the exit status of a simulator that fails after its last kernel.
    if not log.has_ended and (should_report_end or log.crash):
        return failed._replace(problem="did not reach its normal end")

    expected = _expected_count(part)
    if expected is None:
        problem = "ran, but tracefix cannot read the kernel to compare the instruction counts"
        return failed._replace(status="not tested", problem=problem)
    if run.counters.keys().isdisjoint((INSTRUCTIONS, TOTAL_INSTRUCTIONS)):
        problem = f"ran, but printed no {INSTRUCTIONS} to compare with the trace"
        return failed._replace(status="not tested", problem=problem)
    count = run.counters.get(TOTAL_INSTRUCTIONS)
    if count is None:
        count = sum(launch.counters.get(INSTRUCTIONS, 0) for launch in finished)
    if not expected.agrees_with(count):
        return failed._replace(
            problem=f"exited with status 0, but simulated {count:,} thread instructions "
            f"where the sample has {expected.traced:,}"
        )
    return Outcome(part, "passed", log=log)


def _describe_exit(status: int) -> str:
    if status > 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def _expected_count(part: Part) -> ExpectedCount | None:
    """Return what a complete run of a part counts, or None if a kernel cannot be read."""
    total = ExpectedCount(0, 0, 0)
    for name in part.launches:
        if not os.path.isfile(part.folder / name):
            return None
        with part.open_kernel(name) as kernel:
            if not isinstance(kernel, Kernel):
                return None
            # The simulator may make an instruction of a line that the scanner cannot parse.
            unparsed = sum(warp.found for warp in kernel.warps()) - kernel.body.valid_lines
            total = total.plus(expected_count(kernel.body)).plus(ExpectedCount(0, 0, 32 * unparsed))
    return total
