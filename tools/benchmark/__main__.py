"""Time tracefix beside its peers, in one run: python tools/benchmark --help"""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import inputs

import tracefix

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
TRACEFIX = [sys.executable, "-m", "tracefix"]
PYTHON_LOOP = "import sys\nfor line in open(sys.argv[1], 'rb'): line.split()"
DECODE = [sys.executable, Path(__file__).with_name("decoders.py")]
GB = 10**9
LOG_BYTES = 300 * 10**6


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

    def grep(self, folder):
        return self.run("grep", "-rc", "EXIT", folder)

    def check(self, folder, *flags, jobs=1, **keywords):
        return self.run(
            *TRACEFIX, "check", folder, "--jobs", jobs, *flags, **{"status": (0, 1), **keywords}
        )

    def undo(self, folder):
        return lambda: self.run(*TRACEFIX, "undo", folder, runs=1)

    def kernels(self):
        for source in self.arguments.kernel:
            label = source.name.partition(".")[0]
            folder = self.make(inputs.tiled, "kernel", source, self.size)
            grep, check = self.grep(folder), self.check(folder, status=(0,))
            row(f"`check`, {self.arguments.gb:g} GB of {label}", check, "grep", grep.cpu)
            both = self.check(folder, jobs=2)
            print(
                f"| the same on two cores | {both.clock:.2f} s by the clock | "
                f"{check.clock / both.clock:.2f} times faster | {both.megabytes:.0f} |"
            )
            if source == self.arguments.kernel[0]:
                self.first_kernel(folder, source, check)
            shutil.rmtree(folder)

    def first_kernel(self, folder, source, check):
        row(
            "`stats`, the same",
            self.run(*TRACEFIX, "stats", folder, "--jobs", 1),
            "`check`",
            check.cpu,
        )
        tenth = self.make(inputs.tiled, "tenth", source, self.size // 10)
        small = self.check(tenth)
        row("`check`, the same", check, f"a tenth of it ({small.megabytes:.0f} MB)", small.cpu)
        loop = self.run(sys.executable, "-c", PYTHON_LOOP, tenth / "kernel-1.traceg", runs=1)
        row("`check`, that tenth", small, "a Python loop that splits each line", loop.cpu)
        subprocess.run(["xz", "-1", "-T0", tenth / "kernel-1.traceg"], check=True)
        packed = inputs.listed(tenth, "kernel-1.traceg.xz")
        allowed = self.run("xz", "-t", "-T1", packed).cpu + 1.1 * small.cpu
        row("`check`, that tenth as xz", self.check(tenth), "`xz -t -T1` plus 1.1 checks", allowed)
        shutil.rmtree(tenth)
        with (folder / "kernel-1.traceg").open("r+b") as file:
            file.seek(self.size * 2 // 3)
            file.readline()
            file.seek(file.tell() + 6)
            file.write(b"g")
        self.check(folder, runs=1, status=(1,))

    def files(self):
        count = self.arguments.files
        folder = self.make(inputs.many_files, "files", self.arguments.folder, count)
        check = self.check(folder)
        mean = sum(path.stat().st_size for path in folder.iterdir()) / count / 1000
        row(
            f"`check`, {count:,} files of {mean:.0f} kB on average",
            check,
            "grep",
            self.grep(folder).cpu,
        )
        row(
            "`stats`, the same",
            self.run(*TRACEFIX, "stats", folder, "--jobs", 1),
            "`check`",
            check.cpu,
        )
        more = self.make(inputs.many_files, "more-files", self.arguments.folder, count * 10)
        row(
            f"`check`, {count * 10:,} files",
            self.check(more),
            f"{count:,} files",
            check.cpu,
        )

    def repair(self):
        folder = self.make(inputs.tiled, "repair", self.arguments.kernel[0], self.size // 4)
        kernel = folder / "kernel-1.traceg"
        with kernel.open("r+b") as file:
            # The last warp's lanes all exit early, and go on.
            start = file.seek(-(1 << 20), os.SEEK_END)
            tail = file.read()
            end = tail.rindex(b"\n", 0, tail.rindex(b"\n\n#END_TB")) + 1
            line = tail.rindex(b"\n", 0, end - 1) + 1
            file.seek(start + line)
            file.write(b"0000 ffffffff 0 EXIT 0 0 0".ljust(end - line - 1))
        copy = self.run(
            "cp",
            "--reflink=never",
            kernel,
            self.scratch / "copy",
            after=(self.scratch / "copy").unlink,
        )
        allowed = 3 * self.check(folder, status=(1,)).cpu + copy.cpu
        repair = self.run(*TRACEFIX, "repair", folder, "--jobs", 1, after=self.undo(folder))
        row(f"`repair`, {self.arguments.gb / 4:g} GB", repair, "three checks and a copy", allowed)
        shutil.rmtree(folder)

    def process(self):
        folder = self.make(inputs.raw, "raw", self.arguments.kernel[0], self.size // 4)
        grep = self.grep(folder)
        command = (*TRACEFIX, "process", folder, "--jobs", 1, "--memory", "256M")
        row(
            f"`process --memory 256M`, {self.arguments.gb / 4:g} GB",
            self.run(*command, after=self.undo(folder)),
            "grep",
            grep.cpu,
        )
        if upstream := self.arguments.post_processor:
            self.run(*command, "-o", self.scratch / "ours", runs=1)
            row(
                "upstream's post-processor, the same",
                self.run(upstream, folder / "kernelslist", runs=1),
                "grep",
                grep.cpu,
            )
            self.run(
                "cmp", self.scratch / "ours/kernel-1.traceg", folder / "kernel-1.traceg", runs=1
            )
            shutil.rmtree(self.scratch / "ours")
        shutil.rmtree(folder)

    def extremes(self):
        scale = self.arguments.gb / 4
        for warps, lines in ((1, int(20e6 * scale)), (int(2e6 * scale), 5)):
            folder = self.make(inputs.faulty, "faulty", self.arguments.kernel[0], warps, lines)
            label = (
                f"one faulty warp of {lines:,} lines" if warps == 1 else f"{warps:,} faulty warps"
            )
            grep, check = self.grep(folder), self.check(folder, "--format", "json", runs=1)
            if json.loads(check.output)["findings"][0]["count"] != warps:
                sys.exit(f"the count is wrong:\n{check.output.decode()}")
            row(f"`check`, {label}", check, "grep", grep.cpu)
            row(
                "`repair`, the same",
                self.run(*TRACEFIX, "repair", folder, "--jobs", 1, runs=1),
                "`check`",
                check.cpu,
            )
            shutil.rmtree(folder)

    def reader(self):
        for source in sorted((FIXTURES / "blocks").glob("*.xz"), reverse=True):
            label = source.name.partition(".")[0]
            kernel = self.make(inputs.tiled, "read", source, self.size // 400) / "kernel-1.traceg"
            ours, theirs = (
                self.run(*DECODE, way, kernel, "--digest", runs=1) for way in ("batches", "loop")
            )
            if ours.output != theirs.output:
                sys.exit(f"batches() and the Python loop decode {label} differently")
            self.make(inputs.tiled, "read", source, self.size // 8)
            loop = self.run(*DECODE, "loop", kernel, runs=1)
            row(
                f"a Python loop that decodes {self.arguments.gb / 8:g} GB of {label}",
                loop,
                "`batches()`",
                (batches := self.run(*DECODE, "batches", kernel)).cpu,
            )
            row("`batches()`, the same", batches, "`check`", self.check(kernel.parent).cpu)
        lines = int(5e6 * self.arguments.gb)
        folder = self.make(inputs.faulty, "read", self.arguments.kernel[0], 1, lines)
        batches = self.run(*DECODE, "batches", kernel)
        row(f"`batches()`, one warp of {lines:,} lines", batches, "`check`", self.check(folder).cpu)
        shutil.rmtree(folder)

    def diagnose(self):
        folder = self.make(inputs.long_run, "run", LOG_BYTES)
        log, command = folder / "app.o1", (*TRACEFIX, "diagnose", "--jobs", 1)
        grep = self.run("grep", "-c", "EXIT", log, status=(1,))
        complete = self.run(*command, log, "--require-complete")
        row(
            f"`diagnose`, a complete run's log of {LOG_BYTES // 10**6} MB",
            complete,
            "grep",
            grep.cpu,
        )
        os.truncate(log, LOG_BYTES * 99 // 100)
        (folder / "app.e1").write_text("accel-sim.out: l2cache.cc:1: Assertion `mf' failed.\n")
        failed = self.run(*command, log, "--require-complete", status=(1,))
        row("`diagnose`, the same ending in an assertion", failed, "grep", grep.cpu)
        os.truncate(log, LOG_BYTES // 10)
        small = self.run(*command, log)
        row("`diagnose`, the same", failed, f"a tenth of it ({small.megabytes:.0f} MB)", small.cpu)
        shutil.rmtree(folder)

    def startup(self):
        click = self.run(sys.executable, "-c", "import click", runs=10)
        row("`--version`", self.run(*TRACEFIX, "--version", runs=10), "`import click`", click.cpu)

    def simulator(self):
        if simulator := self.arguments.simulator:
            folder = self.scratch / "simulated"
            self.run(*TRACEFIX, "repair", self.arguments.folder, "-o", folder / "all", runs=1)
            self.run(
                *TRACEFIX,
                "select",
                folder / "all",
                "--kernels",
                "1-11",
                "-o",
                folder / "some",
                runs=1,
            )
            theirs = self.run(simulator, folder / "some/kernelslist.g", runs=1)
            row(
                "`check`, 11 small kernels",
                self.check(folder / "some"),
                "simulating them",
                theirs.cpu,
            )


def row(work, cost, peer, peer_seconds):
    ratio = cost.cpu / peer_seconds
    digits = 2 if ratio < 10 else 1
    print(
        f"| {work} | {cost.cpu:.2f} s | {ratio:.{digits}f} times {peer} | {cost.megabytes:.0f} |",
        flush=True,
    )


def main():
    parts = [
        "kernels",
        "files",
        "repair",
        "process",
        "extremes",
        "reader",
        "diagnose",
        "startup",
        "simulator",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gb", type=float, default=4, help="size of the tiled kernels (4)")
    parser.add_argument("--files", type=int, default=7000, help="number of small files (7000)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each command (3)")
    parser.add_argument(
        "--kernel", type=Path, action="append", default=[], help="also tile this sound kernel"
    )
    parser.add_argument(
        "--folder", type=Path, default=FIXTURES / "mlp", help="source of the small files"
    )
    parser.add_argument("--post-processor", help="upstream's post-traces-processing")
    parser.add_argument("--simulator", help="a command that simulates the list given to it")
    parser.add_argument("--scratch", help="where to make the inputs")
    parser.add_argument("--only", choices=parts, action="append", help="run only this part")
    arguments = parser.parse_args()
    arguments.kernel = [
        *sorted((FIXTURES / "blocks").glob("*.xz"), reverse=True),
        *arguments.kernel,
    ]
    # As after an install: compiling the modules is no part of a run.
    compileall.compile_dir(Path(tracefix.__file__).parent, quiet=1)
    print("| Work | CPU time | Ratio | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        bench = Bench(arguments, Path(scratch))
        for part in arguments.only or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
