"""The rows for the reader, for `diagnose`, and for starting up."""

import lzma
import os
import shutil
import sys
from pathlib import Path

import inputs
from measure import FIXTURES, SHORT_RUNS, TRACEFIX, row

DECODE = [sys.executable, Path(__file__).with_name("decoders.py")]
DIAGNOSE = [*TRACEFIX, "diagnose", "--jobs", 1]
LOG_BYTES = 300 * 10**6


def reader(bench):
    for source in sorted((FIXTURES / "blocks").glob("*.xz"), reverse=True):
        label = source.name.partition(".")[0]
        kernel = bench.make(inputs.tiled, "read", source, bench.size // 400) / "kernel-1.traceg"
        ours, theirs = (
            bench.run(*DECODE, way, kernel, "--digest", runs=1) for way in ("batches", "loop")
        )
        if ours.output != theirs.output:
            sys.exit(f"batches() and the Python loop decode {label} differently")
        bench.make(inputs.tiled, "read", source, bench.size // 8)
        loop = bench.run(*DECODE, "loop", kernel, runs=1)
        row(
            f"a Python loop that decodes {bench.arguments.gb / 8:g} GB of {label}",
            loop,
            "`batches()`",
            (batches := bench.run(*DECODE, "batches", kernel)).cpu,
        )
        row("`batches()`, the same", batches, "`check`", bench.check(kernel.parent).cpu)
    lines = int(5e6 * bench.arguments.gb)
    folder = bench.make(inputs.faulty, "read", bench.arguments.kernel[0], 1, lines)
    batches = bench.run(*DECODE, "batches", kernel)
    row(f"`batches()`, one warp of {lines:,} lines", batches, "`check`", bench.check(folder).cpu)
    shutil.rmtree(folder)


def diagnose(bench):
    statistics = lzma.decompress((FIXTURES / "statistics.log.xz").read_bytes()).decode()
    folder = bench.make(inputs.long_run, "run", LOG_BYTES, statistics)
    log = folder / "app.o1"
    beside_grep(bench, f"a complete run's log of {LOG_BYTES // 10**6} MB", log, is_complete=True)
    os.truncate(log, LOG_BYTES * 99 // 100)
    (folder / "app.e1").write_text("accel-sim.out: l2cache.cc:1: Assertion `mf' failed.\n")
    failed = beside_grep(bench, "the same ending in an assertion", log, is_complete=False)
    os.truncate(log, LOG_BYTES // 10)
    small = bench.run(*DIAGNOSE, log, runs=SHORT_RUNS)
    row("`diagnose`, the same", failed, f"a tenth of it ({small.megabytes:.0f} MB)", small.cpu)
    shutil.rmtree(folder)

    bench.make(inputs.long_run, "run", LOG_BYTES, inputs.made_up_statistics())
    beside_grep(bench, "a log with made-up statistics", log, is_complete=True)
    shutil.rmtree(folder)


def beside_grep(bench, label, log, is_complete):
    """Print the row of one log, and return the cost of diagnosing it."""
    bench.run(*DIAGNOSE, log, "--require-complete", runs=1, status=(0 if is_complete else 1,))
    cost, grep = bench.in_turn((*DIAGNOSE, log), ("grep", "-c", "EXIT", log), status=(0, 1))
    row(f"`diagnose`, {label}", cost, "grep", grep.cpu)
    return cost


def startup(bench):
    click = bench.run(sys.executable, "-c", "import click", runs=10)
    row("`--version`", bench.run(*TRACEFIX, "--version", runs=10), "`import click`", click.cpu)
