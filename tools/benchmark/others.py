"""The rows for the reader, for `diagnose`, and for starting up."""

import lzma
import os
import shutil
import sys
from pathlib import Path

import inputs
from measure import FIXTURES, TRACEFIX, row

DECODE = [sys.executable, Path(__file__).with_name("decoders.py")]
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
    log, command = folder / "app.o1", (*TRACEFIX, "diagnose", "--jobs", 1)
    grep = bench.run("grep", "-c", "EXIT", log, status=(1,))
    complete = bench.run(*command, log, "--require-complete")
    row(
        f"`diagnose`, a complete run's log of {LOG_BYTES // 10**6} MB",
        complete,
        "grep",
        grep.cpu,
    )
    os.truncate(log, LOG_BYTES * 99 // 100)
    (folder / "app.e1").write_text("accel-sim.out: l2cache.cc:1: Assertion `mf' failed.\n")
    failed = bench.run(*command, log, "--require-complete", status=(1,))
    row("`diagnose`, the same ending in an assertion", failed, "grep", grep.cpu)
    os.truncate(log, LOG_BYTES // 10)
    small = bench.run(*command, log)
    row("`diagnose`, the same", failed, f"a tenth of it ({small.megabytes:.0f} MB)", small.cpu)
    shutil.rmtree(folder)

    bench.make(inputs.long_run, "run", LOG_BYTES, inputs.made_up_statistics())
    grep = bench.run("grep", "-c", "EXIT", log, status=(1,))
    complete = bench.run(*command, log, "--require-complete")
    row("`diagnose`, a log with made-up statistics", complete, "grep", grep.cpu)
    shutil.rmtree(folder)


def startup(bench):
    click = bench.run(sys.executable, "-c", "import click", runs=10)
    row("`--version`", bench.run(*TRACEFIX, "--version", runs=10), "`import click`", click.cpu)
