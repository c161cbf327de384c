"""Cases for the `dropped-wait` rule."""

from tests.support.cases import K1, Case, first, near_miss
from tests.support.hopper import (
    CLUSTER_BARRIER,
    PAIR,
    RANK,
    arrive,
    broadcast,
    clustered,
    clustered_raw,
    initialise,
    program,
    wait,
    without_waits,
)

COMPLETE = clustered(broadcast(), **PAIR)
DAMAGED = without_waits(COMPLETE, 0x400 + RANK)
SINGLE = {"grid": (1, 1, 1), "cluster": (1, 1, 1)}
NOP = "ffffffff 0 NOP 0 0"


def three_mbarriers(last_wait):
    """Two lanes arrive at the first two mbarriers, and nothing arrives at the third."""
    addresses = (0x400, 0x408, 0x410)
    lines = [*map(initialise, addresses), arrive(0x400, 0x408), wait(0x400), NOP, last_wait]
    return lambda rank: [program(*lines)]


def only_rank_0_waits(rank):
    start = [initialise(0x400 + rank * RANK, 2), CLUSTER_BARRIER, arrive(0x400, 0x400 + RANK)]
    branch = "ffffffff 0 BRA 0 0 96 0 NoVal "
    lines = program(*start, branch, wait(0x400))
    return [[line for line in lines if rank == 0 or "TRYWAIT" not in line]]


NEEDED, HARMLESS = three_mbarriers(wait(0x408)), three_mbarriers(wait(0x410, parity=1))
# The post-processor turns both kernels into this one.
AMBIGUOUS = without_waits(clustered(NEEDED, **SINGLE), 0x408)

CASES = [
    Case(
        "dropped-wait",
        "no raw file",
        first(DAMAGED),
        cause="deleted-wait",
        at="0050",
        count=1,
        sim="2.0",
        fix=None,
    ),
    Case(
        "dropped-wait",
        "with the raw file",
        first(DAMAGED, **{"kernel-1.trace": clustered_raw(broadcast(), **PAIR)}),
        sim="2.0",
        fix="--sim 2.0",
        after={K1: COMPLETE},
    ),
    Case("dropped-wait", "it may be harmless", first(AMBIGUOUS), "warning", sim="2.0", fix=None),
    Case(
        "dropped-wait",
        "the raw file shows that it was needed",
        first(AMBIGUOUS, **{"kernel-1.trace": clustered_raw(NEEDED, **SINGLE)}),
        sim="2.0",
        fix="--sim 2.0",
        after={K1: clustered(NEEDED, **SINGLE)},
    ),
    near_miss(
        "dropped-wait",
        "the raw file shows that it was harmless",
        first(AMBIGUOUS, **{"kernel-1.trace": clustered_raw(HARMLESS, **SINGLE)}),
        sim="2.0",
    ),
    near_miss(
        "dropped-wait",
        "a block that branches past the wait",
        first(clustered(only_rank_0_waits, **PAIR)),
        sim="2.0",
    ),
    near_miss("dropped-wait", "every wait is there", first(COMPLETE), sim="2.0"),
]
