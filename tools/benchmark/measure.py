"""Running a command for its cost, and printing a row of the table."""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
TRACEFIX = [sys.executable, "-m", "tracefix"]
GB = 10**9
SHORT_RUNS = 20


class Cost(NamedTuple):
    cpu: float
    clock: float
    megabytes: float
    output: bytes


class Bench:
    def __init__(self, arguments, scratch):
        self.arguments, self.scratch = arguments, scratch
        self.size = int(arguments.gb * GB)

    def make(self, maker, name, *arguments):
        """In a process of its own, since a child's peak memory starts from its parent's."""
        with ProcessPoolExecutor(1) as pool:
            folder = pool.submit(maker, self.scratch / name, *arguments).result()
        os.sync()
        return folder

    def run(self, *command, runs=None, status=(0,), after=None):
        """The least of several runs. Output goes to a file: grep stops early on the null device."""
        costs = []
        for _ in range(runs or self.arguments.runs):
            with tempfile.TemporaryFile() as output:
                start = time.perf_counter()
                child = subprocess.Popen(
                    list(map(str, command)),
                    stdout=output,
                    stderr=output,
                    env={**os.environ, "LC_ALL": "C"},
                )
                _, code, usage = os.wait4(child.pid, 0)
                clock, child.returncode = (
                    time.perf_counter() - start,
                    os.waitstatus_to_exitcode(code),
                )
                output.seek(0)
                text = output.read(1 << 16)
            if child.returncode not in status:
                sys.exit(f"{command} ended with {child.returncode}:\n{text.decode()[-2000:]}")
            costs.append(Cost(usage.ru_utime + usage.ru_stime, clock, usage.ru_maxrss / 1000, text))
            if after:
                after()
        return Cost(
            min(c.cpu for c in costs),
            min(c.clock for c in costs),
            max(c.megabytes for c in costs),
            text,
        )

    def in_turn(self, *commands, status):
        """The least of many runs of each command, for those that take a fraction of a second.

        They take turns, so that a busy spell of the host cannot fall on only one of them.
        """
        rounds = [
            [self.run(*command, runs=1, status=status) for command in commands]
            for _ in range(SHORT_RUNS)
        ]
        return [min(costs) for costs in zip(*rounds, strict=True)]

    def twice_at_once(self, *command):
        """Half the least time by the clock of two copies, which is the best that two cores give."""
        clocks = []
        for _ in range(self.arguments.runs):
            start = time.perf_counter()
            with ThreadPoolExecutor(2) as pool:
                runs = [pool.submit(self.run, *command, runs=1, status=(0, 1)) for _ in range(2)]
                cost = max(run.result() for run in runs)
            clocks.append(time.perf_counter() - start)
        return cost._replace(clock=min(clocks) / 2)

    def grep(self, folder):
        return self.run("grep", "-rc", "EXIT", folder, status=(0, 1))

    def check(self, folder, *flags, jobs=1, **keywords):
        return self.run(
            *TRACEFIX, "check", folder, "--jobs", jobs, *flags, **{"status": (0, 1), **keywords}
        )

    def undo(self, folder):
        return lambda: self.run(*TRACEFIX, "undo", folder, runs=1)

    def tracefix(self, *arguments, **keywords):
        return self.run(*TRACEFIX, *arguments, **{"status": (0, 1), **keywords})

    def python_loop(self, path):
        program = "import sys\nfor line in open(sys.argv[1], 'rb'): line.split()"
        return self.run(sys.executable, "-c", program, path, runs=1)

    def real_set(self, name):
        """The path of a set below --sets, or None after saying that its rows are left out."""
        path = self.arguments.sets and self.arguments.sets / name
        if path and path.exists():
            return path
        print(f"--sets has no {name}, so its rows are left out", file=sys.stderr)
        return None

    def require_damage_found(self, kernel):
        """Put one wrong byte deep into a kernel's text, and require a new error for it."""
        self.check(kernel, "--select", "bad-instruction", runs=1, status=(0,))
        if kernel.stat().st_nlink > 1:
            text = kernel.read_bytes()
            kernel.unlink()
            kernel.write_bytes(text)
        with kernel.open("r+b") as file:
            file.seek(kernel.stat().st_size * 2 // 3)
            found = re.search(rb"\n[0-9a-f]{4,8} [0-9a-f]", start := file.read(1 << 20))
            file.seek(found.end() - len(start), os.SEEK_CUR)
            file.write(b"g")
        self.check(kernel.parent, "--select", "bad-instruction", runs=1, status=(1,))


def row(work, cost, peer, peer_seconds):
    ratio = cost.cpu / peer_seconds
    digits = 2 if ratio < 10 else 1
    print(
        f"| {work} | {cost.cpu:.2f} s | {ratio:.{digits}f} times {peer} | {cost.megabytes:.0f} |",
        flush=True,
    )


def speed_up_row(work, one, two):
    print(
        f"| {work} | {two.clock:.2f} s by the clock | "
        f"{one.clock / two.clock:.2f} times faster | {two.megabytes:.0f} |",
        flush=True,
    )
