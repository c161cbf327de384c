"""Which mbarriers a kernel initialises, arrives at and waits on.

An mbarrier is known by the low 32 bits of its address. The top 8 of those are the rank, within the
cluster, of the thread block that holds it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.search import lines_with
from tracefix.trace.summaries import Place

ARRIVALS = ("SYNCS.ARRIVE", "ARRIVES.LDGSTSBAR")

_ADDRESS_BITS = 2**32 - 1
_RANK_SHIFT = 24
_WORDS = (b"SYNCS.", b"ARRIVES.", b"UTMALDG")
# A TMA line has its opcode, the number of sources, a size and then the mbarrier.
_TMA_MBARRIER_TOKEN = 3
# A cluster has far fewer mbarriers, and a kernel far fewer distinct lines that use them.
_MAX_MBARRIERS = 1 << 16
_MAX_REMEMBERED_LINES = 1 << 14


@dataclass
class MbarrierUses:
    """The addresses of a kernel's mbarriers, over all of its clusters."""

    initialised: set[int] = field(default_factory=set)
    # By any lane, or by a tensor load.
    arrived: set[int] = field(default_factory=set)
    # As the first address of a line, which is all that upstream's post-processor reads.
    arrived_first: set[int] = field(default_factory=set)
    awaited_first: set[int] = field(default_factory=set)

    def add(self, line: Instruction) -> None:
        """Record what a valid line does."""
        if not line.mask:
            return
        addresses = [address & _ADDRESS_BITS for address in line.addresses.values()]
        if line.mode == "tma" and line.base == "UTMALDG":
            tokens = line.text[line.text.index(b"UTMALDG") :].split()
            addresses = [int(tokens[_TMA_MBARRIER_TOKEN + len(line.sources)], 16) & _ADDRESS_BITS]
        if line.opcode.startswith((*ARRIVALS, "UTMALDG")):
            self.arrived.update(addresses)
            self.arrived_first.update(addresses[:1])
        elif "TRYWAIT" in line.opcode:
            self.awaited_first.update(addresses[:1])
        elif line.opcode.startswith("SYNCS.EXCH"):
            self.initialised.update(addresses[:1])


def mbarrier_uses(kernel: Kernel) -> MbarrierUses | None:
    """Read the kernel again, and return its mbarriers, or None if there are too many to hold."""
    uses = MbarrierUses()
    for line in _distinct_lines(kernel):
        uses.add(line)
        if max(map(len, (uses.initialised, uses.arrived, uses.awaited_first))) > _MAX_MBARRIERS:
            return None
    return uses


def _distinct_lines(kernel: Kernel) -> Iterator[Instruction]:
    """Yield the valid lines that may use an mbarrier, without their values and most repeats."""
    seen: set[bytes] = set()
    for piece in kernel.text.until_error(
        piece for _, piece in kernel.text.line_chunks(len(kernel.header.text))
    ):
        if len(seen) > _MAX_REMEMBERED_LINES:
            seen.clear()
        new = {text.partition(b" Val ")[0] for text in lines_with(piece, _WORDS)} - seen
        seen |= new
        lines = (Instruction(text, Place(), 0, kernel.layout) for text in new)
        yield from (line for line in lines if line.is_valid)


def rank_of(address: int) -> int:
    """Return the rank of the thread block that holds an mbarrier."""
    return (address & _ADDRESS_BITS) >> _RANK_SHIFT


def offset_of(address: int) -> int:
    """Return where an mbarrier is in its thread block's shared memory."""
    return address % (1 << _RANK_SHIFT)
