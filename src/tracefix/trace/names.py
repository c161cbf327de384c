"""What the names in a trace folder mean."""

import re

from tracefix.trace.containers import CONTAINERS, ContainerName

GROUPED_SUFFIXES = tuple(container.suffix for container in CONTAINERS.values())
RAW_SUFFIXES = tuple(filter(None, (container.raw_suffix for container in CONTAINERS.values())))
# The endings by which a simulator chooses its reader.
EXTENSIONS = tuple(container.extension for container in CONTAINERS.values())
# Matches the suffix of any kernel, and one that was compressed with xz once more.
SUFFIX_PATTERN = "(?:{})(?:\\.xz)?".format(
    "|".join(map(re.escape, sorted(GROUPED_SUFFIXES + RAW_SUFFIXES, key=len, reverse=True)))
)
MAIN_LIST = "kernelslist.g"

_KERNEL = re.compile(r"kernel-(\d{1,18})(?:-(ctx_0x[0-9a-f]+))?")
_LIST = re.compile(r"kernelslist(?:_(ctx_0x[0-9a-f]+))?(\.g)?")
_STATS = re.compile(r"stats\.csv|stats_ctx_0x[0-9a-f]+")


def stem(name: str) -> str:
    """What a kernel's raw and grouped files have in common."""
    head, dot, _ = name.rpartition(".trace")
    return head if dot else name.removesuffix(".xz")


def grouped_name(name: str, container: ContainerName) -> str:
    return stem(name) + CONTAINERS[container].suffix


def has_kernel_suffix(name: str) -> bool:
    """Return whether a name has ".trace" in it, as that of every raw or grouped kernel has."""
    return ".trace" in name


def is_raw(name: str) -> bool:
    return name.endswith(RAW_SUFFIXES)


def is_grouped(name: str) -> bool:
    return name.endswith(GROUPED_SUFFIXES)


def number(name: str) -> int | None:
    match = _KERNEL.match(name)
    return int(match[1]) if match else None


def launch_number(name: str, position: int) -> int:
    """What `select --kernels` calls a launch: its file's number, else its place in the list."""
    file_number = number(name)
    return position + 1 if file_number is None else file_number


def context(name: str) -> str:
    """The CUDA context in a kernel's or list's name; empty for the old names."""
    if match := _KERNEL.match(name):
        return match[2] or ""
    match = _LIST.fullmatch(name)
    return match[1] or "" if match else ""


def launch_order(name: str) -> tuple[int, str]:
    return number(name) or 0, name


def is_grouped_list(name: str) -> bool:
    return name.endswith(".g") and _LIST.fullmatch(name) is not None


def is_raw_list(name: str) -> bool:
    return not name.endswith(".g") and _LIST.fullmatch(name) is not None


def stats_name(cuda_context: str) -> str:
    return f"stats_{cuda_context}" if cuda_context else "stats.csv"


def is_stats(name: str) -> bool:
    return _STATS.fullmatch(name) is not None


def is_kernel(name: str) -> bool:
    return name.startswith("kernel") and (is_raw(name) or is_grouped(name))


def is_trace_file(name: str) -> bool:
    """Return whether the tracer or the post-processor gives files such a name."""
    return is_kernel(name) or _LIST.fullmatch(name) is not None or is_stats(name)


def is_tracer_stem(name: str) -> bool:
    """Return whether a kernel's name without its suffix is one that the tracer could have given."""
    return _KERNEL.fullmatch(name) is not None
