"""Working out what the tracer launched, from its raw list and from the kernel files."""

from tracefix.trace import names
from tracefix.trace.containers import container_of
from tracefix.trace.directory import Directory
from tracefix.trace.kernel_list import Entry, KernelList, kernel_entry
from tracefix.trace.provenance import LaterRun
from tracefix.trace.reader import read_kernel_start


def traced_launches(
    folder: Directory, context: str, raw_list: KernelList | None, later_run: LaterRun | None
) -> tuple[list[Entry], bool]:
    """Return a CUDA context's kernels and memcpys, and whether a complete raw list gave them.

    Where the raw list is missing or truncated, the names of the kernel files stand in for it.
    `later_run` is set if the context was traced again, so that some files may be left over.
    """
    entries = list(raw_list.entries) if raw_list else []
    has_listed_kernels = bool(raw_list and raw_list.kernels)
    is_complete = bool(raw_list and raw_list.kernels and not raw_list.fragment)
    if not is_complete:
        files = kernel_files_after(folder, entries, context)
        if later_run is None:
            entries += map(kernel_entry, files)
        elif later_run.has_kernels or has_listed_kernels:  # Else it died before its first launch.
            entries += map(kernel_entry, _files_of_later_run(folder, files, context, later_run))
    launches = [grouped_entry(folder, entry) for entry in entries if entry.kind != "other"]
    return launches, is_complete


def _files_of_later_run(
    folder: Directory, files: list[str], context: str, later_run: LaterRun
) -> list[str]:
    """Return the kernel files, without those that an earlier tracing run evidently left."""
    if names.stats_name(context) in folder.files:
        return list(filter(folder.was_traced, files))
    kept = []
    for name in files:
        kernel = read_kernel_start(folder.path_of(folder.raw_file(name) or name))
        if not (kernel and later_run.excludes(kernel.header)):
            kept.append(name)
    return kept


def kernel_files_after(folder: Directory, entries: list[Entry], context: str) -> list[str]:
    """Return one file for each of a context's kernels with a higher number than any entry."""
    last = max((_number(entry.name) for entry in entries if entry.kind == "kernel"), default=-1)
    by_stem = {
        names.stem(name): name
        for name in folder.kernel_files
        if names.context(name) == context and _number(name) > last
    }
    return list(by_stem.values())


def grouped_entry(folder: Directory, entry: Entry) -> Entry:
    """Return a kernel's entry with the name that its grouped file has, or would be given."""
    if entry.kind != "kernel":
        return entry
    raw = folder.raw_file(entry.name) or entry.name
    return kernel_entry(folder.grouped_file(raw) or names.grouped_name(raw, container_of(raw).name))


def launches_not_reached(listing: KernelList, launches: list[Entry]) -> list[Entry]:
    """Return the launches that come after the end of a list."""
    if not listing.kernels:
        return launches
    last_listed = max(_number(entry.name) for entry in listing.kernels)
    start = 0
    for position, entry in enumerate(launches):
        if entry.kind == "kernel" and _number(entry.name) <= last_listed:
            start = position + 1
    # The list may already have the first memcpys after its last kernel.
    listed_memcpys = len(listing.trailing_memcpys)
    return [
        entry
        for position, entry in enumerate(launches[start:])
        if position >= listed_memcpys or entry.kind == "kernel"
    ]


def _number(name: str) -> int:
    return names.number(name) or 0
