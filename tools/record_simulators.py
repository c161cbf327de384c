"""Run the rule cases on real simulators, and store the outcomes in tests/simulators/recording.txt.

TRACEFIX_SIM_1_2, TRACEFIX_SIM_1_3 and TRACEFIX_SIM_DEV25 each name a command that runs that release
with its QV100 configuration. The command gets the path of a kernelslist.g and then further options
for the simulator. It must leave the buffering of the output alone: no stdbuf, and no terminal.

Only inputs without a recording are run, and recordings that no test uses any more are removed.
The exit status is 1 if a recording is still missing. See docs/simulators.md.
"""

import argparse
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.simulators import inputs
from tests.simulators.recording import FINISHED, TIMEOUT, Run, read_recording, write_recording
from tests.support.strategies import RESPELLINGS
from tracefix.diagnosis.known_failures import find_known_failure
from tracefix.diagnosis.rule_messages import failures_in
from tracefix.simulators.logs import read_log

PROCESSES = 2
# In seconds. A valid case takes less than one, but noticing a deadlock can take far longer.
TIME_LIMIT, TIME_LIMIT_OF_A_HANG = 600, 20
BUILD = "Accel-Sim [build "
# The last two lines of each kind are kept, since the very last may name no valid kernel.
PROGRESS = ("Processing kernel ", "launching kernel ")
DESTROYED = "Destroy streams for kernel "
# These are everyday words and not tracefix's list of messages, so that an unforeseen one is kept.
FAILURE = re.compile(
    r"(?i)\b(assertion|error|fatal|unable|unsupported|undefined|cannot|terminate|what\(\))"
    r"|^(xz|cat|sh): "
)
# The simulator starts by printing its options, whose descriptions have some of those words.
# An assertion on stderr can land in the middle of such a line, since stdout is buffered.
OPTION = re.compile(r"-\w+ .* # (?!.*Assertion `)")
MAX_FAILURE_LINES, MAX_LINE_LENGTH = 6, 400


class RecordingError(Exception):
    """A run cannot be recorded faithfully."""


class Job(NamedTuple):
    """One simulation."""

    name: str
    release: str
    traces: inputs.SimulatorInput


def variable_of(release):
    """Return the name of the environment variable that has a release's command."""
    return "TRACEFIX_SIM_" + release.upper().replace(".", "_")


def all_jobs(scratch):
    """Write the input of every test, each below a folder of its own, and yield its job."""

    def parent():
        return Path(tempfile.mkdtemp(dir=scratch))

    for case in inputs.SIMULATED:
        for release in inputs.RECORDED_RELEASES:
            yield Job(case.id, release, inputs.case_input(case, parent()))
    for case in inputs.REPAIRED:
        for release in inputs.RECORDED_RELEASES:
            traces = inputs.repaired_input(case, release, parent())
            yield Job(f"{case.id} (repaired)", release, traces)
    for flags in inputs.SELECTIONS:
        for release in inputs.RECORDED_RELEASES:
            yield Job(f"select {flags}", release, inputs.selected_input(flags, parent()))
    for spelling in RESPELLINGS:
        for release in inputs.RECORDED_RELEASES:
            yield Job(f"spelling: {spelling}", release, inputs.respelled_input(spelling, parent()))


def simulate(job, time_limit):
    """Run the simulator as a batch job would, and return how it ended and its output."""
    command = shlex.split(os.environ[variable_of(job.release)])
    parent = job.traces.path.parent
    with open(parent / "log", "wb") as log:
        process = subprocess.Popen(
            [*command, *job.traces.arguments],
            cwd=parent,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        ending = describe_status(process.wait(time_limit))
    except subprocess.TimeoutExpired:
        # The group includes the simulator's decompressor.
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        ending = TIMEOUT
    return ending, (parent / "log").read_bytes()


def describe_status(status):
    """Return the exit status, or the signal's name. A wrapper script adds 128 to a signal."""
    if status < 0:
        return signal.Signals(-status).name
    if status - 128 in list(signal.Signals):
        return signal.Signals(status - 128).name
    return f"exit {status}"


def important_lines(lines):
    """Return the lines that tell where a run was and why it ended, in their order."""
    failures = [line for line in lines if FAILURE.search(line) and not OPTION.match(line)]
    wanted = set(list(dict.fromkeys(failures))[-MAX_FAILURE_LINES:])
    finished = [line for line in lines if FINISHED in line]
    if failures or not finished:
        for words in PROGRESS:
            wanted.update([line for line in lines if words in line][-2:])
    else:
        opened, launched = ([line for line in lines if words in line] for words in PROGRESS)
        if len(launched) < len(opened):
            # These show which kernels were dropped.
            wanted.update(opened, launched, (line for line in lines if DESTROYED in line))
    return [line for line in dict.fromkeys(lines) if line in wanted or line in finished]


def printable(line):
    """Return a line in ASCII, of bounded length, and without the builder's source folders."""
    line = re.sub(r"(?<=\s)/\S+/", "", line)
    return re.sub(r"[^ -~]", "?", line.strip())[:MAX_LINE_LENGTH]


def meaning(output, is_finished):
    """Return what `diagnose` takes from a log."""
    log = read_log([output])
    if is_finished:
        return log.has_ended
    return failures_in(log), find_known_failure(log), log.has_ended, log.kernel_path, log.launch


def record(job, time_limit, log_file, known_build):
    """Simulate one input, and return the build string and the run."""
    ending, output = simulate(job, time_limit)
    if log_file:
        log_file.write_bytes(output)
    lines = output.decode(errors="replace").split("\n")
    # An error about an option goes to stderr, and so comes before the build or in its place.
    build = printable(next((line for line in lines if line.startswith(BUILD)), known_build))
    if read_log([build.encode()]).release != job.release:
        raise RecordingError(
            f"{variable_of(job.release)} does not run a known commit of release {job.release}. "
            f"Its output starts with: {printable(lines[0])}"
        )
    counts = re.findall(rb"(?m)^gpu_sim_insn = (\d+)", output)
    run = Run(ending, tuple(map(int, counts)), tuple(map(printable, important_lines(lines))))
    excerpt = "\n".join([build, *run.lines]).encode()
    if meaning(excerpt, run.finished) != meaning(output, run.finished):
        raise RecordingError(
            "the kept lines lack something that `diagnose` reads in the full log. "
            "Look at the log with --logs, and extend FAILURE or PROGRESS in this script."
        )
    return build, run


def record_all(jobs, recording, logs):
    """Add the runs of these jobs, which are keyed by digest and release, to the recording."""
    pool = ThreadPoolExecutor(PROCESSES)
    try:
        keys = {}
        for (digest, release), job in jobs.items():
            hangs = inputs.predicts_a_hang(job.traces.errors(release))
            time_limit = TIME_LIMIT_OF_A_HANG if hangs else TIME_LIMIT
            log_file = logs and logs / f"{digest}-{release}.log"
            known_build = recording.builds.get(release, "")
            keys[pool.submit(record, job, time_limit, log_file, known_build)] = digest, release
        for done, future in enumerate(as_completed(keys), 1):
            job = jobs[keys[future]]
            try:
                recording.builds[job.release], run = future.result()
            except (RecordingError, OSError) as error:
                recording.runs.pop(keys[future], None)
                outcome = f"not recorded: {error}"
            else:
                recording.runs[keys[future]] = run
                outcome = run.ending
            print(f"[{done}/{len(jobs)}] {job.name}, on {job.release}: {outcome}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--all", action="store_true", help="run the recorded inputs again too")
    parser.add_argument("--logs", type=Path, metavar="DIR", help="keep the full logs in DIR")
    arguments = parser.parse_args()
    if arguments.logs:
        arguments.logs.mkdir(parents=True, exist_ok=True)
    # The simulators inherit both settings. Many of the runs abort on purpose.
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    recording = read_recording()
    with tempfile.TemporaryDirectory() as scratch:
        jobs, recording.names = {}, {}
        for job in all_jobs(scratch):
            digest = job.traces.digest()
            jobs.setdefault((digest, job.release), job)
            recording.names.setdefault(digest, job.name)
        recording.runs = {key: run for key, run in recording.runs.items() if key in jobs}
        runnable = {
            key: job
            for key, job in jobs.items()
            if os.environ.get(variable_of(job.release))
            and (arguments.all or key not in recording.runs)
        }
        try:
            record_all(runnable, recording, arguments.logs)
        finally:
            # An interrupted recording keeps what it has.
            write_recording(recording)

    missing = [job for key, job in jobs.items() if key not in recording.runs]
    for job in missing:
        print(f"No recording of {job.name}, on {job.release} ({variable_of(job.release)})")
    print(f"{len(jobs) - len(missing)} runs are recorded, and {len(missing)} are missing.")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
