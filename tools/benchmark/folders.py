"""The rows for whole folders: real ones, those of many small files, and long kernel lists."""

import shutil
from pathlib import Path

import inputs
from measure import row

TRACEZ_SETS = ["v6-mlp", "v6-conv", "v6-sdpa", "v6-triton"]
SMALL_FILES = 20_000
MOST_FILES = 70_000
SMALL_FILE_BYTES = 12_000
MEMCPYS = 1_000_000


def kernels_in(folder):
    return sorted(path for path in folder.glob("kernel-*") if ".traceg" in path.name)


def as_text(bench, name):
    """Return the kernels of a real set as plain text, in the scratch folder."""
    source, output = bench.real_set(name), bench.scratch / name.replace("/", "-")
    if source and not output.exists():
        command = "process" if name.endswith("/raw") else "convert"
        bench.tracefix(command, source, "--to", "text", "-o", output, runs=1)
    return kernels_in(output)


def real(bench):
    size = bench.size // 4
    for label, names in {
        "a version 3 PyTorch folder": ["torch-training"],
        "a version 6 PyTorch folder": ["v6-decode/grouped"],
        "Hopper matrix products": ["v6-matmul/raw"],
        "Hopper attention": ["v6-sdpa/grouped"],
    }.items():
        if kernels := [kernel for name in names for kernel in as_text(bench, name)]:
            folder = inputs.repeated(bench.scratch / "real", kernels, inputs.copies(kernels, size))
            grep, check = bench.grep(folder), bench.check(folder)
            row(f"`check`, {label}", check, "grep", grep.cpu)
            if "version 3" in label:
                row("`stats`, the same", bench.tracefix("stats", folder, "-j1"), "grep", grep.cpu)
            bench.require_damage_found(folder / "kernel-2.traceg")
            shutil.rmtree(folder)

    names = [f"{name}/grouped" for name in TRACEZ_SETS]
    if texts := [kernel for name in names for kernel in as_text(bench, name)]:
        files = inputs.copies(texts, size)
        # Links need the originals on the scratch folder's file system.
        originals = (
            path for name in names for path in sorted(bench.real_set(name).glob("*.tracez"))
        )
        packed = [Path(shutil.copy(path, bench.scratch)) for path in originals]
        grep = bench.grep(inputs.repeated(bench.scratch / "text", texts, files))
        check = bench.check(inputs.repeated(bench.scratch / "packed", packed, files))
        row("`check`, the post-processor's `.tracez` files", check, "grep", grep.cpu)


def files(bench):
    source = bench.real_set("torch-training/kernel-4.traceg")
    if not source:
        return
    small = [inputs.tiled(bench.scratch / "one", source, SMALL_FILE_BYTES) / "kernel-1.traceg"]
    folder = inputs.repeated(bench.scratch / "small", small, SMALL_FILES, shutil.copyfile)
    check, copy = bench.check(folder), bench.scratch / "copy"
    label = f"{SMALL_FILES:,} files of {small[0].stat().st_size / 1000:.0f} kB"
    row(f"`check`, {label}", check, "grep", bench.grep(folder).cpu)

    def remove_copy():
        shutil.rmtree(copy)

    allowed = 2 * check.cpu + bench.run("cp", "-r", folder, copy, after=remove_copy).cpu
    repair = bench.tracefix("repair", folder, "-o", copy, "-j1", after=remove_copy)
    row("`repair -o`, the same", repair, "two checks and `cp -r`", allowed)
    # A file has at most 65,000 links on ext4.
    most = inputs.repeated(bench.scratch / "most", kernels_in(folder)[:2], MOST_FILES)
    row(f"`check`, {MOST_FILES:,} such files", bench.check(most), f"{SMALL_FILES:,}", check.cpu)


def memcpys(bench):
    folder = bench.make(inputs.long_list, "memcpys", MEMCPYS)
    loop = bench.python_loop(folder / "kernelslist.g")
    row(
        f"`check`, a list of {MEMCPYS:,} memcpys",
        bench.check(folder, status=(0,)),
        "a Python loop that splits each line",
        loop.cpu,
    )
