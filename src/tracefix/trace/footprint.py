"""The memory that a kernel loads and stores, and which of its warps do the work."""

import struct
from array import array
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
    # The sectors of local memory that a warp loads before it has stored all of their bytes. Where
    # they are depends on the SM that runs the warp.
    unstored_sectors: int
    # The fields of `L1Model` in l1_model.h, packed: see `counts`.
    l1_load_misses: bytes
    l1_misses: bytes
    shared_sectors: bytes
    # The fields of `Placement` in placement.h, packed: see `numbers`.
    finish_times: bytes
    sketch: bytes
    path_sketch: bytes

    @property
    def size(self) -> int:
        """The bytes in the ranges of loads and of stores."""
        return sum(end - start for start, end in ranges(self.loads + self.stores))

    @property
    def unknown_share(self) -> float:
        """How far the ranges may be from what the kernel touched, from 0 to 1."""
        if self.tma_lines:
            return 1.0
        return min(self.gap_bytes / (self.size or 1) + self._unstored_share, 1.0)

    @property
    def _unstored_share(self) -> float:
        """The share of the loads that are `unstored_sectors`, which count as one more range.

        It is the mean of the shares by bytes and by ranges, as for the loads that miss.
        """
        if not self.unstored_sectors:
            return 0.0
        unstored = self.unstored_sectors * SECTOR_BYTES
        sizes = [unstored, *(end - start for start, end in ranges(self.loads))]
        return (unstored / sum(sizes) + 1 / len(sizes)) / 2


def ranges(packed: bytes) -> Iterator[tuple[int, int]]:
    """Yield the first address of each range, and the address after its last."""
    return _RANGE.iter_unpack(packed)


def counts(packed: bytes) -> tuple[int, ...]:
    """Return the numbers of a field of the L1 model."""
    return tuple(array("Q", packed))


def numbers(packed: bytes) -> tuple[float, ...]:
    """Return the numbers of `finish_times` or a sketch."""
    return tuple(array("d", packed))


def read_footprint(kernel: Kernel) -> Footprint:
    """Read a kernel's body, and return its footprint. Invalid lines are skipped."""
    pieces = (piece for _, piece in kernel.text.line_chunks(len(kernel.header.text)))
    return Footprint(*_scanner.footprint(kernel.layout, pieces))
