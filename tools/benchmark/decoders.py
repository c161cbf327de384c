"""Two ways to decode a kernel into the same columns: python decoders.py WAY KERNEL [--digest]"""

import re
import sys
from array import array
from hashlib import sha1
from itertools import accumulate

COLUMNS = ("pc", "mask", "opcode_id", "block", "warp", "width", "addresses")


def batches(path):
    from tracefix import api

    with api.open_kernel(path) as kernel:
        for batch in kernel.batches():
            yield [getattr(batch, name) for name in COLUMNS]


def loop(path):
    """As lean as plain Python gets. It validates nothing, and knows only tracer versions 3 to 5."""
    opcode_ids, block, warp = {}, 0, 0
    pcs, masks, opcodes, blocks, warps, widths, addresses, offsets = ([] for _ in range(8))
    columns = [pcs, masks, opcodes, blocks, warps, widths, addresses]
    with open(path, "rb") as file:
        for line in file:
            words = line.split()
            if len(words) < 6 or line[0] in b"-#":
                if line.startswith(b"thread block"):
                    block = int(re.split(rb"[=,]", line)[1])  # The tiled grids are one row.
                elif line.startswith(b"warp"):
                    warp = int(words[2])
                    if len(pcs) > 30_000:
                        yield columns
                        for column in (*columns, offsets):
                            column.clear()
                continue
            mask, at = int(words[1], 16), 3 + int(words[2])
            pcs.append(int(words[0], 16))
            masks.append(mask)
            opcodes.append(opcode_ids.setdefault(words[at], len(opcode_ids)))
            blocks.append(block)
            warps.append(warp)
            at += 2 + int(words[at + 1])
            width = int(words[at])
            widths.append(width)
            if width and mask:
                mode, lanes, base = words[at + 1], mask.bit_count(), int(words[at + 2], 16)
                if mode == b"0":
                    addresses += [int(word, 16) for word in words[at + 2 : at + 2 + lanes]]
                elif mode == b"2":
                    addresses += accumulate(map(int, words[at + 3 : at + 2 + lanes]), initial=base)
                elif stride := int(words[at + 3]):
                    addresses += range(base, base + lanes * stride, stride)
                else:
                    addresses += [base] * lanes
            offsets.append(len(addresses))
    yield columns


def main(way, path, digest=None):
    sizes, digests = [0] * len(COLUMNS), [sha1() for _ in COLUMNS]
    for columns in {"batches": batches, "loop": loop}[way](path):
        for index, column in enumerate(columns):
            sizes[index] += len(column)
            if digest:
                digests[index].update(array("Q", column))
    print(*sizes, *(each.hexdigest() for each in digests))


if __name__ == "__main__":
    main(*sys.argv[1:])
