"""Reading the scanner's table of the instructions that a kernel has at each PC.

EXIT, NOP and replay markers are never irregular, since tracers and repairs add them at made-up PCs.
"""

from typing import NamedTuple

from tracefix.trace import _scanner
from tracefix.trace.kernel import Kernel

# The first binary version whose instructions have 16 bytes, and not 8.
_VOLTA = 70


class PcUse(NamedTuple):
    """One instruction, meaning an opcode with its registers, at one PC."""

    pc: int
    # The number of its first line, and whether it has a second.
    line: int
    repeated: bool


class PcSummary(NamedTuple):
    """How well a kernel's lines agree on its code."""

    # The number of regular instructions that have more than one line.
    agreed: int
    # In file order, the pairs of instructions that share a PC, and each instruction that is alone
    # in its part of the code although it is no branch.
    irregular: list[PcUse]


def instruction_bytes(kernel: Kernel) -> int:
    """Return the distance between the PCs of consecutive instructions."""
    return 16 if kernel.header.binary_version >= _VOLTA else 8


def summarise_pcs(kernel: Kernel, limit: int) -> PcSummary | None:
    """Return the summary of a kernel's PCs.

    The result is None if more than `limit` instructions are irregular, if some PC has three
    instructions, or if the kernel has too many PCs for the table.
    """
    table = kernel.body.pcs
    if table is None:
        return None
    agreed, irregular = _scanner.irregular_pcs(table, instruction_bytes(kernel), limit + 1)
    return PcSummary(agreed, list(map(PcUse._make, irregular))) if len(irregular) <= limit else None
