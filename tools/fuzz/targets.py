"""The Python harnesses: `python targets.py NAME [libFuzzer's arguments]`.

Each takes any bytes. An exception that it lets through is a finding.
"""

import lzma
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tracefix", "yaml"]):
    from tests.support import traces
    from tracefix import api
    from tracefix.config.yaml_file import parse_settings
    from tracefix.simulators.gpu_config import parse_gpu_config
    from tracefix.trace.kernel_list import parse_list
    from tracefix.trace.tracer_stats import parse_rows

SOUND = traces.kernel()
# Salvage rightly writes every warp of the largest block, which only makes a run slow.
LARGE = 200_000
# Nothing here has to outlive a power cut.
os.fsync = lambda fd: None


@contextmanager
def scratch(files):
    path = Path(tempfile.mkdtemp())
    try:
        for name, data in files.items():
            (path / name).write_bytes(data)
        yield path
    finally:
        shutil.rmtree(path)


def errors(report):
    return sorted({(f.file, f.rule) for f in report.findings if f.severity == "error"})


def check_and_repair(path, **allowed):
    """What `repair` says is left must be what `check` then finds, and must stay as it is."""
    if api.check(path, jobs=1).ok:
        return
    result = api.repair(path, jobs=1, backup=False, **allowed)
    if result.written:
        after = api.check(path, jobs=1)
        assert result.ok == after.ok, (errors(result.report), errors(after))
        if sum(file.stat().st_size for file in path.iterdir()) < LARGE:
            repaired = traces.snapshot(path)
            again = api.repair(path, jobs=1, backup=False, **allowed)
            assert traces.snapshot(path) == repaired, again.changes


def one_kernel(name, options, data):
    listing = "kernelslist" if name.endswith(".trace") else "kernelslist.g"
    with scratch({name: data, listing: name.encode() + b"\n"}) as path:
        if options & 12 == 12:
            with suppress(api.TracefixError):
                api.stats(path, jobs=1)
            with suppress(api.TracefixError):
                api.show(path / name)
        check_and_repair(path, salvage=bool(options & 1), drop_after_exit=bool(options & 2))


def file(data):
    """The first byte picks the name, the repairs, and whether to compress and cut the rest."""
    options, content = int.from_bytes(data[:1]), data[1:]
    if options >> 6 == 3:
        content = lzma.compress(content, preset=0)[: -20 if options & 4 else None]
    suffix = (".traceg", ".traceg", ".traceg.xz", ".trace")[options >> 4 & 3]
    one_kernel("kernel-1" + suffix, options, content)


def container(data):
    one_kernel("kernel-1.tracez", int.from_bytes(data[:1]), data[1:])


def kernel_list(data):
    options, content = int.from_bytes(data[:1]), data[1:]
    listing = parse_list("kernelslist.g", content)
    assert not (listing.fault and listing.entries)
    # A line may name any path, and only the scratch folder is to be read.
    if any(entry.name.startswith("/") or ".." in entry.name for entry in listing.entries):
        return
    files = {"kernel-1.traceg": SOUND, "kernel-2.traceg": SOUND}
    files |= {"kernel-3.trace": traces.raw_kernel()} if options & 2 else {}
    with scratch(files | {"kernelslist" if options & 1 else "kernelslist.g": content}) as path:
        check_and_repair(path, drop_broken=bool(options & 4))


def statistics(data):
    rows = parse_rows([data])
    assert rows == parse_rows(data[at : at + 37] for at in range(0, len(data), 37))
    assert all(row.lines is None or 0 <= row.lines < 2**32 for row in rows.values())


def gpu_config(data):
    with suppress(api.TracefixError):
        parse_gpu_config([("gpgpusim.config", data)])
        with scratch({"kernel-1.traceg": SOUND, "gpgpusim.config": data}) as path:
            api.check(path / "kernel-1.traceg", gpu_config=[path], jobs=1)


def log(data):
    broken = traces.one_warp(traces.POST_EXIT_WARP)
    files = {"log": data, "kernel-1.traceg": broken, "kernelslist.g": b"kernel-1.traceg\n"}
    with scratch(files) as path:
        assert api.diagnose(path / "log", path, jobs=1).explanation


def settings(data):
    with suppress(api.TracefixError):
        found = parse_settings(Path("tracefix.yaml"), data)
        # These name files anywhere, and a plugin is run.
        if not found.plugins and not found.gpu_config:
            files = {"kernel-1.traceg": SOUND, "kernelslist.g": b"kernel-1.traceg\n"}
            with scratch(files | {"tracefix.yaml": data}) as path:
                api.check(path, config=path / "tracefix.yaml", jobs=1)
                if found.kinds:
                    api.stats(path, config=path / "tracefix.yaml", jobs=1)


TARGETS = {
    "file": file,
    "tracez": container,
    "list": kernel_list,
    "statistics": statistics,
    "gpu-config": gpu_config,
    "log": log,
    "settings": settings,
}

if __name__ == "__main__":
    atheris.Setup([sys.argv[0], *sys.argv[2:]], TARGETS[sys.argv[1]])
    atheris.Fuzz()
