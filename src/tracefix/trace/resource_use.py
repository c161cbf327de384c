"""Estimating the registers and shared memory of a kernel from its instructions.

Both estimates are lower bounds. A trace names only the first register of a wide operand, and lacks
the code that did not run and the shared memory that only TMA and GMMA instructions touch.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tracefix.trace import _scanner
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import Place, Shape

_ZERO_REGISTER = 255
_REGISTER = lazy_pattern(rb" R(\d{1,3})(?= )")
_SHARED_ACCESSES = frozenset(["LDS", "STS", "ATOMS", "LDSM", "STSM"])
_GENERIC_ACCESSES = frozenset(["LD", "ST", "ATOM"])
# The higher bits of a shared address are the rank of the thread block in its cluster.
_OFFSET_MASK = (1 << 24) - 1
# From Hopper on, the driver reserves the start of shared memory, and `shmem` does not count it.
_RESERVED_BYTES = 1024
_MAX_REMEMBERED_LINES = 100_000


class ResourceUse(NamedTuple):
    """What one thread and one thread block are seen to use."""

    registers: int
    shared_bytes: int


def measure_resource_use(kernel: Kernel) -> ResourceUse:
    """Read a kernel once more, and return the highest register and shared address that it uses."""
    highest_register, shared = -1, _SharedExtent(kernel)
    for lines in _new_lines(kernel):
        numbers = map(int, set(_REGISTER.findall(b"\n".join(lines))))
        highest_register = max([highest_register, *(n for n in numbers if n < _ZERO_REGISTER)])
        shared.add(lines)
    return ResourceUse(highest_register + 1, shared.size)


def _new_lines(kernel: Kernel) -> Iterator[set[bytes]]:
    """Yield the lines of each chunk, without most repeats. Thread blocks are much alike."""
    seen: set[bytes] = set()
    for _, piece in kernel.text.line_chunks(len(kernel.header.text)):
        lines = set(piece.split(b"\n")) - seen
        if len(seen) > _MAX_REMEMBERED_LINES:
            seen.clear()
        seen |= lines
        yield lines


class _SharedExtent:
    """The lowest and the highest offset in shared memory that a kernel accesses."""

    def __init__(self, kernel: Kernel) -> None:
        self._layout = kernel.layout
        opcodes = {shape.opcode for shape, _ in kernel.shapes(_accesses_shared_memory)}
        self._pattern = re.compile(b"|".join(re.escape(f" {name} ".encode()) for name in opcodes))
        self._has_accesses = bool(opcodes)
        self._lowest, self._end = _OFFSET_MASK, 0

    @property
    def size(self) -> int:
        return max(self._end - _RESERVED_BYTES, 0) if self._lowest >= _RESERVED_BYTES else self._end

    def add(self, lines: Iterable[bytes]) -> None:
        if not self._has_accesses:
            return
        for text in filter(self._pattern.search, lines):
            line = Instruction(text, Place(), 0, self._layout)
            if line.is_valid and (offsets := self._offsets(line)):
                self._lowest = min(self._lowest, *offsets)
                self._end = max(self._end, max(offsets) + _scanner.access_width(line.opcode))

    def _offsets(self, line: Instruction) -> list[int]:
        addresses, base = line.addresses.values(), self._layout.shared_base
        if line.base in _SHARED_ACCESSES:
            return [address & _OFFSET_MASK for address in addresses]
        return [address - base for address in addresses if 0 <= address - base <= _OFFSET_MASK]


def _accesses_shared_memory(shape: Shape) -> bool:
    is_generic = shape.base in _GENERIC_ACCESSES and shape.space == "shared"
    return shape.active and (is_generic or shape.base in _SHARED_ACCESSES)
