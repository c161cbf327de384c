"""A kernel's instructions as plain rows, from `api.open_kernel` and from the reference parser.

A row is (block, warp, pc, mask, opcode, width, addresses).
"""

import re
from itertools import pairwise

from tests.support.reference_parser import REPLAY_MARKERS


def _position(block, grid):
    if block and all(at < size for at, size in zip(block, grid, strict=True)):
        return block[0] + grid[0] * (block[1] + grid[1] * block[2])
    return None


def _width(line):
    if line.mode in ("none", "tma"):
        return 0
    bits = re.search(r"\.U?(\d{1,20})(\.|$)", line.opcode)
    return min(max(int(bits[1]) // 8, 1), 255) if bits else 4


def reference_rows(reading, grid):
    """`block` is None for a thread block that has no id within the grid."""
    for warp in reading.warps:
        ids = _position(warp.block, grid), warp.id
        for _, line in warp.lines:
            if line.base not in REPLAY_MARKERS:
                yield *ids, line.pc, line.mask, line.opcode, _width(line), line.addresses


def batch_rows(batches):
    for batch in batches:
        opcodes = map(batch.opcodes.__getitem__, batch.opcode_id)
        addresses = (batch.addresses[a:b].tolist() for a, b in pairwise(batch.address_offsets))
        columns = batch.block, batch.warp, batch.pc, batch.mask, opcodes, batch.width, addresses
        yield from zip(*columns, strict=True)


def instruction_rows(kernel):
    for warp in kernel.warps():
        ids = _position(warp.block, kernel.header.grid), warp.id
        for line in kernel.instructions(warp):
            addresses = list(line.addresses.values())
            yield *ids, line.pc, line.mask, line.opcode, line.width, addresses
