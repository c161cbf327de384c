"""The rows for single large kernels, valid and faulty, on one core and on two."""

import json
import shutil
import subprocess
import sys

import inputs
from measure import FIXTURES, TRACEFIX, row, speed_up_row

KERNEL = "kernel-1.traceg"
DISTINCT_PCS = 60_000
INTERLEAVED_BLOCKS = 80


def tiled(bench):
    for source in bench.arguments.kernel:
        label = source.name.partition(".")[0]
        folder = bench.make(inputs.tiled, "kernel", source, bench.size)
        grep, check = bench.grep(folder), bench.check(folder)
        row(f"`check`, {bench.arguments.gb:g} GB of {label}", check, "grep", grep.cpu)
        if source == bench.arguments.kernel[0]:
            speed_up_row("the same on two cores", check, bench.check(folder, jobs=2))
            both = bench.twice_at_once(*TRACEFIX, "check", folder, "-j1")
            speed_up_row("two separate checks at once, for each", check, both)
            _a_tenth(bench, source, check)
        bench.require_damage_found(folder / KERNEL)
        shutil.rmtree(folder)


def _a_tenth(bench, source, check):
    tenth = bench.make(inputs.tiled, "tenth", source, bench.size // 10)
    small = bench.check(tenth)
    row("`check`, a tenth of it", small, "all of it", check.cpu)
    subprocess.run(["xz", "-1", "-T0", tenth / KERNEL], check=True)
    packed = inputs.listed(tenth, f"{KERNEL}.xz")
    allowed = bench.run("xz", "-t", "-T1", packed).cpu + 1.1 * small.cpu
    row("`check`, that tenth as xz", bench.check(tenth), "`xz -t -T1` plus 1.1 checks", allowed)
    shutil.rmtree(tenth)


def unusual(bench):
    size = bench.size // 4
    folder = bench.make(inputs.one_warp_blocks, "code", DISTINCT_PCS, size)
    check = bench.check(folder, status=(0,))
    row(f"`check`, a kernel with {DISTINCT_PCS:,} PCs", check, "grep", bench.grep(folder).cpu)
    bench.require_damage_found(folder / KERNEL)
    shutil.rmtree(folder)

    folder = bench.make(inputs.one_warp_blocks, "blocks", 16, size // 4)
    grep, packed, back = bench.grep(folder), bench.scratch / "packed", bench.scratch / "back"
    bench.tracefix("convert", folder, "--to", "tracez", "-o", packed, runs=1, status=(0,))
    label = "a `.tracez` of one-warp blocks with 16 lines each"
    row(f"`check`, {label}", bench.check(packed, status=(0,)), "grep", grep.cpu)
    convert = bench.tracefix(
        "convert", packed, "--to", "text", "-o", back, "-j1", after=lambda: shutil.rmtree(back)
    )
    row("`convert`, the same to text", convert, "grep", grep.cpu)
    for path in (folder, packed):
        shutil.rmtree(path)


def faulty(bench):
    size = bench.size // 4
    if window := bench.real_set("zoo-window/grouped"):
        folder = bench.make(inputs.tiled, "faulty", next(window.glob("kernel-1-*")), size // 4)
        row(
            "`check`, every warp lacks its EXIT",
            bench.check(folder),
            "grep",
            bench.grep(folder).cpu,
        )
        shutil.rmtree(folder)
    if source := bench.real_set("torch-linear/kernel-7.traceg"):
        folder = bench.make(inputs.tiled, "faulty", source, size)
        grep = bench.grep(folder)
        repair = bench.tracefix("repair", folder, "-j1", status=(0,), after=bench.undo(folder))
        row("`repair`, every warp has `post-exit`", repair, "grep", grep.cpu)
        shutil.rmtree(folder)

    lines = bench.size // 200
    folder = bench.make(inputs.faulty, "faulty", bench.arguments.kernel[0], 1, lines)
    grep, check = bench.grep(folder), bench.check(folder, "--format", "json", runs=1)
    if "post-exit" not in [finding["rule"] for finding in json.loads(check.output)["findings"]]:
        sys.exit(f"the fault was not found:\n{check.output.decode()}")
    row(f"`check`, one faulty warp of {lines:,} lines", check, "grep", grep.cpu)
    row("`repair`, the same", bench.tracefix("repair", folder, "-j1", runs=1), "grep", grep.cpu)
    shutil.rmtree(folder)


def process(bench):
    if source := bench.real_set("rodinia-bfs/kernel-11.traceg"):
        folder = bench.make(inputs.raw, "raw", source, bench.size // 4, INTERLEAVED_BLOCKS)
        grep = bench.grep(folder)
        grouping = bench.tracefix("process", folder, "-j1", status=(0,), after=bench.undo(folder))
        row("`process`, short lines and many small warps", grouping, "grep", grep.cpu)
        shutil.rmtree(folder)

    folder = bench.make(inputs.raw, "raw", bench.arguments.kernel[0], bench.size // 4)
    grep = bench.grep(folder)
    command = (*TRACEFIX, "process", folder, "--jobs", 1, "--memory", "256M")
    row(
        f"`process --memory 256M`, {bench.arguments.gb / 4:g} GB",
        bench.run(*command, after=bench.undo(folder)),
        "grep",
        grep.cpu,
    )
    if upstream := bench.arguments.post_processor:
        bench.run(*command, "-o", bench.scratch / "ours", runs=1)
        row(
            "upstream's post-processor, the same",
            bench.run(upstream, folder / "kernelslist", runs=1),
            "grep",
            grep.cpu,
        )
        bench.run("cmp", bench.scratch / "ours/kernel-1.traceg", folder / "kernel-1.traceg", runs=1)
        shutil.rmtree(bench.scratch / "ours")
    shutil.rmtree(folder)


def two_cores(bench):
    size, blocks = bench.size // 20, FIXTURES / "blocks"
    sources = {
        "process": (inputs.raw, next(blocks.glob("matrix*")), "kernel-1.trace", "kernelslist"),
        "repair": (inputs.tiled, next(FIXTURES.glob("reduce/*.xz")), KERNEL, "kernelslist.g"),
    }
    for command, (maker, source, name, list_name) in sources.items():
        folder = bench.make(maker, command, source, size)
        subprocess.run(["xz", "-1", "-T0", folder / name], check=True)
        inputs.listed(folder, f"{name}.xz", list_name=list_name)
        one, two = (
            bench.tracefix(command, folder, "-j", jobs, after=bench.undo(folder)) for jobs in (1, 2)
        )
        speed_up_row(f"`{command}`, one kernel from xz to xz, on two cores", one, two)
        shutil.rmtree(folder)
