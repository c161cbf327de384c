"""Lines and kernels that synchronise, as the tracer of release 2.0 writes them."""

import itertools
import re

from tests.support.traces import kernel

MBARRIER = 0x400
RANK = 1 << 24
FIRST, LAST = "0000 ffffffff 1 R1 MOV 0 0", "0f00 ffffffff 0 EXIT 0 0"


def _lanes(addresses):
    """The mask and the addresses, for one address or a list with one for each lane from 0 on."""
    addresses = [addresses] if isinstance(addresses, int) else addresses
    steps = [str(later - earlier) for earlier, later in itertools.pairwise(addresses)]
    return f"{(1 << len(addresses)) - 1:08x}", " ".join([f"2 {addresses[0]:#x}", *steps])


def _group(values):
    if isinstance(values, int):
        return f"1 {values:08x}"
    return "32 " + " ".join(f"{value:08x}" for value in [*values, *[0] * 32][:32])


def _syncs(pc, form, addresses, values):
    mask, listed = _lanes(addresses)
    return f"{pc} {mask} 1 R255 SYNCS.{form} 2 R0 R4 4 {listed} 0 0 Val 1 0 1 0 {_group(values)} "


def init(count=1, address=MBARRIER, phase=0):
    stored = 0x100000 - count
    return _syncs("0100", "EXCH.64", address, phase << 63 | stored << 43 | stored << 1)


def arrive(address=MBARRIER, form="A1T0", value=0):
    return _syncs("0110", f"ARRIVE.TRANS64.{form}", address, value)


def expect(size, address=MBARRIER):
    """An arrival that also announces bytes."""
    return _syncs("0120", "ARRIVE.TRANS64", address, size)


def wait(parity=0, address=MBARRIER):
    values = parity << 31 if isinstance(parity, int) else [each << 31 for each in parity]
    return _syncs("0130", "PHASECHK.TRANS64.TRYWAIT", address, values)


def load(size, address=MBARRIER, ranks=0, out_of_bounds=0, opcode="UBLKCP.S.G"):
    multicast = f"1 {ranks:#06x}" if ranks else "0"
    transfer = f"{size} {address:#010x} {multicast} {size} {out_of_bounds}"
    return f"0140 ffffffff 0 {opcode} 0 {transfer} 3 1 0x7f0000001000"


def async_arrive(address=MBARRIER, form="ARVCNT"):
    mask, listed = _lanes(address)
    return f"0150 {mask} 0 ARRIVES.LDGSTSBAR.64.{form} 1 R2 8 {listed}"


def async_store(address=MBARRIER):
    """Stores 8 bytes."""
    return f"0160 00000001 0 STAS.64 2 R2 R4 8 2 {address << 32 | 0x800:#x}"


def bar(number=0, threads=0, form="SYNC"):
    return f"0200 ffffffff 0 BAR.{form} 0 0 {number} {threads} Val "


def bar_in_register(number, threads=0):
    return f"0210 ffffffff 1 R0 BAR.SYNC 0 0 {threads} 0 Val 1 {number:08x} "


def hopper(*blocks, clusters=None, **values):
    """A kernel from blocks of warps of lines, to which a first and a last line are added.

    `clusters` has each block's cluster id and rank. By default all blocks form one cluster.
    """
    complete = [[[FIRST, *lines, LAST] for lines in warps] for warps in blocks]
    text = kernel(complete, **{"layout": "6", "binary_version": 90, **values}).decode()
    places = iter(clusters or [((0, 0, 0), rank) for rank in range(len(blocks))])

    def cluster_lines(_):
        (x, y, z), rank = next(places)
        return f"cluster id = {x},{y},{z}\ncluster cta = {rank},0,0\ncluster rank = {rank}\n"

    return re.sub(r"cluster id.*\n.*\n.*\n", cluster_lines, text).encode()
