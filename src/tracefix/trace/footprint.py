"""The global memory that a kernel loads and stores."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from tracefix.trace import _scanner
from tracefix.trace.kernel import Kernel

# The unit in which the caches fetch data.
SECTOR_BYTES = 32
_RANGE = struct.Struct("QQ")


class Footprint(NamedTuple):
    """A summary of a kernel's addresses, whose size does not grow with the kernel."""

    # Sorted address ranges, packed: see `ranges`. Loads include atomics, and are rounded out to
    # sectors. Stores are exact.
    loads: bytes
    stores: bytes
    # The sectors that each instruction touches, summed over all instructions. An atomic touches a
    # sector again for each lane that has to wait for another.
    sector_accesses: int
    # The passes that each shared or global access needs because of bank conflicts, summed.
    bank_passes: int
    # The bytes within the ranges that were never touched. Only scattered accesses leave any.
    gap_bytes: int
    # The number of TMA instructions, of which the loads have only one sector each.
    tma_lines: int
    # The number of instructions in the longest warp.
    longest_warp: int

    @property
    def size(self) -> int:
        """The bytes in the ranges of loads and of stores."""
        return sum(end - start for start, end in ranges(self.loads + self.stores))

    @property
    def unknown_share(self) -> float:
        """How far the ranges may be from what the kernel touched, from 0 to 1."""
        return 1.0 if self.tma_lines else self.gap_bytes / (self.size or 1)


def ranges(packed: bytes) -> Iterator[tuple[int, int]]:
    """Yield the first address of each range, and the address after its last."""
    return _RANGE.iter_unpack(packed)


def read_footprint(kernel: Kernel) -> Footprint:
    """Read a kernel's body, and return its footprint. Invalid lines are skipped."""
    pieces = (piece for _, piece in kernel.text.line_chunks(len(kernel.header.text)))
    return Footprint(*_scanner.footprint(kernel.layout, pieces))
