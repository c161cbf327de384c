"""The names of the files in a trace folder.

    raw kernel       kernel-7-ctx_0x55d0.trace
    grouped kernel   kernel-7-ctx_0x55d0.traceg
    raw list         kernelslist_ctx_0x55d0
    grouped list     kernelslist.g, or kernelslist_ctx_0x55d0.g for a further context
    statistics       stats_ctx_0x55d0

Here 7 is the launch's number, and ctx_0x55d0 its CUDA context. Older tracers write no context, and
name the statistics file `stats.csv`. A kernel's suffix depends on its container.
"""

import re

from tracefix.trace.containers import CONTAINERS, ContainerName
from tracefix.trace.patterns import lazy_pattern

GROUPED_SUFFIXES = tuple(container.suffix for container in CONTAINERS.values())
RAW_SUFFIXES = tuple(filter(None, (container.raw_suffix for container in CONTAINERS.values())))
# The endings by which a simulator chooses its reader.
EXTENSIONS = tuple(container.extension for container in CONTAINERS.values())
# The endings that a compressor appends to a file's name.
APPENDED_EXTENSIONS = tuple(
    container.extension for container in CONTAINERS.values() if container.extension_is_appended
)


def _any_of(texts: tuple[str, ...]) -> str:
    """Return a regular expression for any of the texts, which prefers the longest."""
    return "(?:{})".format("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))


RAW_SUFFIX_PATTERN = _any_of(RAW_SUFFIXES)
# Matches the suffix of any kernel, including one that was compressed a second time.
SUFFIX_PATTERN = f"{_any_of(GROUPED_SUFFIXES + RAW_SUFFIXES)}{_any_of(APPENDED_EXTENSIONS)}?"
# The kernel list that users give to the simulator.
MAIN_LIST = "kernelslist.g"

_KERNEL_SUFFIXES = GROUPED_SUFFIXES + RAW_SUFFIXES
_KERNEL = lazy_pattern(r"kernel-(\d{1,18})(?:-(ctx_0x[0-9a-f]+))?")
_LIST = lazy_pattern(r"kernelslist(?:_(ctx_0x[0-9a-f]+))?(\.g)?")
_STATS = lazy_pattern(r"stats\.csv|stats_ctx_0x[0-9a-f]+")


def stem(name: str) -> str:
    """Return a kernel's name without its suffix, which its raw and grouped files share."""
    head, dot, _ = name.rpartition(".trace")
    if dot:
        return head
    return name.rpartition(".")[0] if name.endswith(APPENDED_EXTENSIONS) else name


def grouped_name(name: str, container: ContainerName) -> str:
    """Return the name of a kernel's grouped file in that container."""
    return stem(name) + CONTAINERS[container].suffix


def has_kernel_suffix(name: str) -> bool:
    """Return whether a name has ".trace" in it, as that of every raw or grouped kernel has."""
    return ".trace" in name


def is_raw(name: str) -> bool:
    """Return whether a name has the suffix of a raw kernel."""
    return name.endswith(RAW_SUFFIXES)


def is_grouped(name: str) -> bool:
    """Return whether a name has the suffix of a grouped kernel."""
    return name.endswith(GROUPED_SUFFIXES)


def number(name: str) -> int | None:
    """Return the N of a name that starts with `kernel-N`, or None for any other name."""
    match = _KERNEL.match(name)
    return int(match[1]) if match else None


def launch_number(name: str, position: int) -> int:
    """Return a launch's number for `select --kernels`.

    That is the number in its file name, or else its `position` in the kernel list plus one.
    """
    file_number = number(name)
    return position + 1 if file_number is None else file_number


def context(name: str) -> str:
    """Return the CUDA context in a kernel's or list's name, or "" if it has none."""
    if match := _KERNEL.match(name):
        return match[2] or ""
    match = _LIST.fullmatch(name)
    return (match[1] or "") if match else ""


def launch_order(name: str) -> tuple[int, str]:
    """Return a key that sorts kernel names in the order of their launches."""
    return number(name) or 0, name


def is_grouped_list(name: str) -> bool:
    """Return whether this is the name of a kernel list that the post-processor writes."""
    return name.endswith(".g") and _LIST.fullmatch(name) is not None


def is_raw_list(name: str) -> bool:
    """Return whether this is the name of a kernel list that the tracer writes."""
    return "list" in name and not name.endswith(".g") and _LIST.fullmatch(name) is not None


def stats_name(cuda_context: str) -> str:
    """Return the name of the tracer's statistics file for a CUDA context."""
    return f"stats_{cuda_context}" if cuda_context else "stats.csv"


def is_stats(name: str) -> bool:
    """Return whether this is the name of a statistics file of the tracer."""
    return name.startswith("stats") and _STATS.fullmatch(name) is not None


def is_kernel(name: str) -> bool:
    """Return whether this is the name of a raw or grouped kernel."""
    return name.startswith("kernel") and name.endswith(_KERNEL_SUFFIXES)


def is_trace_file(name: str) -> bool:
    """Return whether the tracer or the post-processor gives files such a name."""
    return is_kernel(name) or _LIST.fullmatch(name) is not None or is_stats(name)


def is_tracer_stem(name: str) -> bool:
    """Return whether a kernel's name without its suffix is one that the tracer could have given."""
    return _KERNEL.fullmatch(name) is not None
