"""Cases for the `missing-trywait` rule."""

from tests.support.cases import END, HOPPER, K1, LOAD, START, Case, first, having, near_miss
from tests.support.hopper import PAIR, RANK, broadcast, clustered, clustered_raw, without_waits

COMPLETE = clustered(broadcast(START, END), **PAIR)
DAMAGED = without_waits(COMPLETE, 0x400 + RANK)

CASES = [
    Case("missing-trywait", "no raw file", first(DAMAGED), cause="no-trywait", sim="2.0", fix=None),
    Case(
        "missing-trywait",
        "with the raw file",
        first(DAMAGED, **{"kernel-1.trace": clustered_raw(broadcast(START, END), **PAIR)}),
        count=1,
        sim="2.0",
        fix="--sim 2.0",
        after={K1: COMPLETE},
    ),
    near_miss("missing-trywait", "every wait is there", first(COMPLETE), sim="2.0"),
    near_miss("missing-trywait", "a spin lock", having(START, LOAD, END, **HOPPER), sim="2.0"),
    near_miss("missing-trywait", "an end without a start", having(END, **HOPPER)),
]
