"""Cases for the `inst-count` rule."""

from tests.support.cases import (
    ADD,
    ARRIVE,
    END,
    EXIT,
    HOPPER,
    INITIALISE,
    K1,
    LOAD,
    MOV,
    START,
    STORE,
    TRYWAIT,
    Case,
    edited,
    having,
    near_miss,
)
from tests.support.traces import VALID, one_warp

CASES = [
    Case(
        "inst-count",
        "more lines",
        edited("insts = 5", "insts = 4"),
        cause="extra-lines",
        at="insts",
        after={K1: VALID},
    ),
    Case(
        "inst-count",
        "a line deleted by hand",
        edited(ADD + " \n", ""),
        cause="lacking-lines",
        after={K1: one_warp([MOV, LOAD, STORE, EXIT])},
    ),
    Case("inst-count", "many lines deleted", edited("insts = 5", "insts = 50"), after={K1: VALID}),
    Case(
        "inst-count",
        "a count of billions",
        edited("insts = 5", "insts = 4000000000"),
        cause="huge-count",
        after={K1: VALID},
        not_simulated="the result depends on the machine's memory; 1.3 threw std::bad_alloc",
    ),
    Case(
        "inst-count",
        "the EXIT deleted by hand",
        edited(EXIT + " \n", ""),
        fix="--salvage",
        also=("error missing-exit",),
        after={K1: VALID},
    ),
    near_miss(
        "inst-count",
        "replay markers count",
        having(INITIALISE, ARRIVE, START, TRYWAIT, END, **HOPPER),
    ),
]
