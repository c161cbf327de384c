"""Lines and kernels as the tracer of release 2.0 writes them, with mbarriers and clusters."""

import itertools
import re

from tests.support.cases import HOPPER
from tests.support.traces import header, kernel, raw_kernel

RANK = 1 << 24


def _addresses(addresses):
    steps = "".join(f" {later - earlier}" for earlier, later in itertools.pairwise(addresses))
    return f"2 {addresses[0]:#x}{steps}"


def initialise(address, count=1):
    value = (0x100000 - count) << 1 | (0x100000 - count) << 43
    return (
        f"00000001 0 SYNCS.EXCH.64 2 R255 UR4 8 2 {address:#x} 0 0 Val 1 00000000 1 {value:016x} "
    )


def arrive(*addresses):
    """One lane arrives at each address."""
    return (
        f"{(1 << len(addresses)) - 1:08x} 0 SYNCS.ARRIVE.TRANS64.RED.A1T0 2 R0 R255 4 "
        f"{_addresses(addresses)} 0 0 Val 1 00000000 1 00000000 "
    )


def wait(address, parity=0):
    return (
        f"ffffffff 0 SYNCS.PHASECHK.TRANS64.TRYWAIT 2 R0 R3 4 1 {address:#x} 0 0 0 "
        f"Val 1 00000000 1 {parity << 31:08x} "
    )


def program(*lines):
    """A warp with those lines between a MOV and an EXIT, at consecutive PCs."""
    pcs = itertools.count(0, 16)
    return [
        line if "REPLAY_" in line else f"{next(pcs):04x} {line}"
        for line in ("ffffffff 1 R1 MOV 0 0", *lines, "ffffffff 0 EXIT 0 0")
    ]


def _labels(grid, cluster):
    """Yield each block's id, cluster id, id in the cluster and rank, in the order of the grid."""
    for z, y, x in itertools.product(*map(range, reversed(grid))):
        ids, inner = zip(*map(divmod, (x, y, z), cluster), strict=True)
        yield (x, y, z), ids, inner, inner[0] + cluster[0] * (inner[1] + cluster[1] * inner[2])


def clustered(warps_of_rank, grid, cluster, **values):
    """A grouped kernel in which `warps_of_rank(rank)` gives each thread block's warps."""
    labels = list(_labels(grid, cluster))
    text = kernel([warps_of_rank(label[-1]) for label in labels], grid=grid, **HOPPER | values)
    lines = (
        b"thread block = %d,%d,%d\ncluster id = %d,%d,%d\ncluster cta = %d,%d,%d\n"
        b"cluster rank = %d\n" % (*block, *ids, *inner, rank)
        for block, ids, inner, rank in labels
    )
    return re.sub(rb"thread block.*\n(cluster.*\n){3}", lambda _: next(lines), text)


def clustered_raw(warps_of_rank, grid, cluster):
    """The same kernel as the tracer writes it, one thread block after the other."""
    text = header(grid, 32 * len(warps_of_rank(0)), **HOPPER).encode()
    for block, ids, inner, rank in _labels(grid, cluster):
        for line in raw_kernel([warps_of_rank(rank)], **HOPPER).splitlines(keepends=True):
            if line[:1].isdigit():
                *prefix, body = line.split(b" ", 11)
                numbers = (*block, int(prefix[3]), *ids, *inner, rank)
                text += b"".join(b"%d " % number for number in numbers) + body
    return text


def without_waits(text, address):
    """The grouped kernel without the waits on one mbarrier, and with its counts corrected."""
    text = re.sub(rb"(?m)^.*TRYWAIT 2 R0 R3 4 1 %#x .*\n" % address, b"", text)
    return re.sub(
        rb"insts = \d+\n((?:.+\n)*)",
        lambda warp: b"insts = %d\n%b" % (warp[1].count(b"\n"), warp[1]),
        text,
    )


def ring(size):
    """Return `warps_of_rank` for a cluster in which each block waits for the one before it."""

    def warps_of_rank(rank):
        own, following = 0x400 + rank * RANK, 0x400 + (rank + 1) % size * RANK
        return [program(initialise(own), CLUSTER_BARRIER, arrive(following), wait(own))]

    return warps_of_rank


def broadcast(*around_wait):
    """Return `warps_of_rank` for a pair in which two lanes arrive at the two blocks' mbarriers."""

    def warps_of_rank(rank):
        own = 0x400 + rank * RANK
        waiting = [*around_wait[:1], wait(own), "ffffffff 0 NOP 0 0", *around_wait[1:]]
        return [program(initialise(own, 2), CLUSTER_BARRIER, arrive(0x400, 0x400 + RANK), *waiting)]

    return warps_of_rank


CLUSTER_BARRIER = "ffffffff 0 UCGABAR_WAIT 0 0"
PAIR = {"grid": (2, 1, 1), "cluster": (2, 1, 1)}
