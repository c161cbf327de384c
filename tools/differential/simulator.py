"""Running a sample on a real simulator, and remembering how each run ended."""

import hashlib
import json
import os
import re
import resource
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from tools.differential import gpu
from tools.differential.samples import LIST

RELEASES = ("1.2", "1.3", "dev25")
_MAX_MEMORY, _MAX_LOG = 2 << 30, 32 << 20
# The limit is on CPU time, so that a busy machine changes no result. This catches a blocked run.
_WALL_TIME_FACTOR = 30
_FAILURE = re.compile(r"Assertion .*|ERROR.*|what\(\).*|unsupported binary.*|Unable to open.*")
_OPTIONS = re.compile(r"(?m)^(-(?!trace |gpgpu_max_cycle )\S+) +(\S*) +# ")
_STATISTICS = re.compile(
    r"(?m)^\s*(?:gpu_sim_cycle|gpu_sim_insn|L1D_total_cache_accesses|L2_total_cache_misses) = \d+"
)


class Run(NamedTuple):
    """How a simulation ended."""

    # Why it did not reach its end, or "" if it did.
    failure: str
    # Whether it stopped making progress: a deadlock, or the limit on cycles.
    is_stalled: bool
    kernels: int
    cycles: int
    # A digest of the options that it printed, and of its statistics.
    results: str


def variable_for(release):
    """Return the name of the environment variable with a release's command."""
    return "TRACEFIX_SIM_" + release.upper().replace(".", "_")


class Simulator:
    """A command that takes a kernel list and further options. Its runs are cached in a folder."""

    def __init__(self, release, command, cache, cpu_seconds):
        self.release = release
        self._command, self._cache, self._cpu_seconds = shlex.split(command), cache, cpu_seconds

    def run(self, sample, max_cycles=0):
        """Return how a sample's simulation ends, if it may take that many cycles (0 for any)."""
        key = self._command, self._cpu_seconds, max_cycles, sorted(sample.files.items())
        stored = self._cache / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"
        try:
            return Run(*json.loads(stored.read_text()))
        except (FileNotFoundError, json.JSONDecodeError):
            run = self._simulate(sample, max_cycles)
        self._cache.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps(run))
        return run

    def _simulate(self, sample, max_cycles):
        options = [word for name in gpu.FOR_SIMULATOR for word in ("-config", name)]
        command = [*self._command, f"./{LIST}", *options, "-gpgpu_max_cycle", str(max_cycles)]
        with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as log:
            sample.write(Path(name))
            process = subprocess.Popen(
                command,
                cwd=name,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=self._set_limits,
            )
            try:
                process.wait(self._cpu_seconds * _WALL_TIME_FACTOR)
            except subprocess.TimeoutExpired:
                pass  # It is ended below, as it is on an interrupt.
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
            status = process.wait()
            log.seek(0)
            return _read_log(log.read().decode(errors="replace"), status)

    def _set_limits(self):
        os.nice(10)
        for limit, value in (
            (resource.RLIMIT_CPU, self._cpu_seconds),
            (resource.RLIMIT_AS, _MAX_MEMORY),
            (resource.RLIMIT_FSIZE, _MAX_LOG),
            (resource.RLIMIT_CORE, 0),
        ):
            resource.setrlimit(limit, (value, value))


def _read_log(log, status):
    is_at_limit = "break due to reaching the maximum" in log
    if is_at_limit:
        failure = "reached the limit on cycles"
    elif status == 0 and "*** exit detected ***" in log:
        failure = ""
    elif status == -signal.SIGKILL:
        failure = "hangs"
    elif message := _FAILURE.search(log):
        failure = message[0][:120]
    else:
        failure = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    cycles = re.findall(r"(?m)^gpu_tot_sim_cycle = (\d+)", log)
    results = repr((_OPTIONS.findall(log), _STATISTICS.findall(log)))
    return Run(
        failure=failure,
        is_stalled=is_at_limit or "deadlock detected" in log,
        kernels=log.count("launching kernel name"),
        cycles=int(cycles[-1]) if cycles else 0,
        results=hashlib.sha256(results.encode()).hexdigest(),
    )
