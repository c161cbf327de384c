"""Telling whether two kernel files are from the same run, by their first memory addresses."""

from tracefix.trace.containers.stream import CorruptContainerError, complete_lines
from tracefix.trace.kernel import Kernel
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.trace_file import TraceFile

_SEARCHED_BYTES = 64 << 10
_MAX_ADDRESSES = 8
# A raw line of thread block 0,0,0. The groups are its warp and the rest of the line.
_LINE_OF_FIRST_BLOCK = lazy_pattern(rb"\n0 0 0 (\d+) ([^\n]*)(?=\n)")
# Short addresses are offsets into shared memory, which are the same in every run. The last two
# digits are left out, because a repair may have aligned the address.
_ADDRESS = lazy_pattern(rb" 0x0*([1-9a-f][0-9a-f]{6,13})[0-9a-f]{2}\b")
# An EXIT with at least one active lane.
_EXIT = lazy_pattern(rb"(?<!00000000) 0 EXIT")
# Grouping may drop these lines.
_DROPPED = lazy_pattern(rb"LDGSTS|SYNCS")
# The start of a grouped thread block. Group 1 matches only if its id is 0,0,0.
_FIRST_BLOCK = lazy_pattern(rb"#BEGIN_TB\s+thread block = (0,0,0\s)?")


def shares_addresses(raw: TraceFile, kernel: Kernel) -> bool | None:
    """Return whether the kernel's first block has any of the raw file's first addresses.

    The result is None if there is nothing to compare.
    """
    addresses, start = _first_addresses(raw), _FIRST_BLOCK.search(kernel.head)
    if not (addresses and start and start[1]):
        return None
    try:
        for piece in complete_lines(kernel.text.chunks(start.end())):
            lines, is_complete, _ = piece.partition(b"#END_TB")
            if any(address in lines for address in addresses):
                return True
            if is_complete:
                return False
    except CorruptContainerError:
        pass  # `bad-container` reports it.
    return None


def _first_addresses(raw: TraceFile) -> set[bytes]:
    """Return the first few addresses that thread block 0,0,0 of a raw kernel accesses.

    Lines after a warp's first EXIT do not count, because a repair may have dropped them.
    """
    start = max(len(raw.header.text) - 1, 0)
    addresses: set[bytes] = set()
    exited: set[bytes] = set()
    for match in _LINE_OF_FIRST_BLOCK.finditer(raw.head, start, start + _SEARCHED_BYTES):
        warp, line = match.groups()
        if _EXIT.search(line):
            exited.add(warp)
        if warp in exited:
            continue
        address = _ADDRESS.search(line)
        if address and not _DROPPED.search(line):
            addresses.add(address[1])
            if len(addresses) == _MAX_ADDRESSES:
                break
    return addresses


def have_other_addresses(first: TraceFile, second: TraceFile) -> bool:
    """Return whether two grouped kernels both start with addresses, and have none in common."""
    ours, theirs = (
        set(_ADDRESS.findall(kernel.head[len(kernel.header.text) :][:_SEARCHED_BYTES]))
        for kernel in (first, second)
    )
    return bool(ours and theirs) and ours.isdisjoint(theirs)
