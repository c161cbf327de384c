"""What is known about where a grouped kernel comes from."""

import os
from typing import NamedTuple

from tracefix.trace.header import Header


class RecordedGrouping(NamedTuple):
    """What the journals record about the raw file that a kernel was grouped from."""

    raw_size: int | None
    raw_digest: str | None
    raw_ctime_ns: int | None
    # The raw file's `RawTotals.lines_digest`.
    lines_digest: int
    # The digests of the grouped file that was written, and of each version later made from it.
    grouped_digests: tuple[str, ...]

    def is_untouched(self, status: os.stat_result) -> bool:
        """Return whether the raw file's status shows that it has not changed since grouping."""
        return (status.st_size, status.st_ctime_ns) == (self.raw_size, self.raw_ctime_ns)


class LaterRun(NamedTuple):
    """A tracing run that came after a folder was grouped."""

    # Whether the run left a raw kernel, and not only a kernel list.
    has_kernels: bool = False
    # The base addresses of shared and local memory, which all kernels of a process have in common.
    base_addresses: tuple[int, int] | None = None

    def excludes(self, header: Header) -> bool:
        """Return whether the kernel with this header was traced in another process."""
        theirs = header.base_addresses
        return bool(self.base_addresses and theirs) and theirs != self.base_addresses


class Origin(NamedTuple):
    """A grouped kernel's path, and what is known about the raw file that it comes from."""

    grouped_path: str
    raw_path: str | None = None
    recorded: RecordedGrouping | None = None
    # Set if other files show that the folder was traced again.
    later_run: LaterRun | None = None
