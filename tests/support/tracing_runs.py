"""Complete tracing runs of a made-up program, as the tracer and the post-processor leave them."""

import json
import shutil

from tests.support.traces import POST_EXIT_WARP, VALID_WARP, kernel, raw_kernel

NAME = "_Z6vecAddPdS_S_i"
# Header values that tell a run from those with the default ones.
OTHER_PROCESS = {"shmem_base_addr": "0x00007e0010000000"}


def blocks_of(run, number):
    """Return two blocks whose addresses tell the run and the kernel. Kernel 1 has `post-exit`."""
    lines = POST_EXIT_WARP if number == 1 else VALID_WARP
    warp = [line.replace("0x7f000000", f"0x7{run:05x}{number:02x}") for line in lines]
    return [[warp], [warp]]


def memcpy_of(run):
    return f"MemcpyHtoD,0x00007{run:05x}011000,128\n"


def trace(path, run=1, kernels=3, **values):
    """Write what the tracer writes. The files of all runs have the same sizes and statistics."""
    path.mkdir(parents=True, exist_ok=True)
    listing, statistics = memcpy_of(run), "kernel id, kernel mangled name\n"
    for number in range(1, kernels + 1):
        name = f"kernel-{number}.trace"
        (path / name).write_bytes(raw_kernel(blocks_of(run, number), number=number, **values))
        listing += f"{name}\n"
        statistics += f"{name}, {NAME}, 2, 1, 1, 2, 32, 1, 1, 32, 10,10\n"
    (path / "kernelslist").write_text(listing)
    (path / "stats.csv").write_text(statistics)
    return path


def post_process(path, run=1, kernels=3, keep_raw=False, **values):
    """Trace and group as upstream's scripts do, which write into the files that are there."""
    trace(path, run, kernels, **values)
    for number in range(1, kernels + 1):
        text = kernel(blocks_of(run, number), number=number, **values)
        (path / f"kernel-{number}.traceg").write_bytes(text)
    listing = (path / "kernelslist").read_text()
    (path / "kernelslist.g").write_text(listing.replace(".trace", ".traceg"))
    for file in () if keep_raw else [*path.glob("*.trace"), path / "kernelslist"]:
        file.unlink()
    return path


def replace_folder(old, new):
    shutil.rmtree(old)
    new.rename(old)


def as_format_1(folder, started=None):
    """Rewrite the journals at or below a folder with only what release 1.0.0 recorded."""
    for journal in folder.rglob(".tracefix/*/*.jsonl"):
        heading, *records = map(json.loads, journal.read_text().splitlines())
        lines = [{"format": 1, "command": heading["command"], "key": heading["key"]}]
        lines[0]["started"] = (started or heading["started"][:19]) + "+00:00"
        for record in records:
            source = record["sources"][0] if record.get("kernel") else {}
            source = {} if source.get("path") == record["file"] else source
            lines.append({key: record[key] for key in ("file", "backup", "xxh3_128", "why")})
            lines[-1] |= {"needs": source.get("path"), "needs_size": source.get("size")}
        journal.write_text("".join(json.dumps(line) + "\n" for line in lines))
