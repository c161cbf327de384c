"""Cases for the `block-id` rule."""

from tests.support.cases import K1, MOV, RAW, THREE_BLOCKS, Case, edited, first, near_miss
from tests.support.traces import VALID, VALID_WARP, kernel

CASES = [
    Case(
        "block-id",
        "repeated",
        edited("block = 1", "block = 0", THREE_BLOCKS),
        "warning",
        "block-id",
        fix="--salvage",
        after={K1: THREE_BLOCKS},
    ),
    Case(
        "block-id",
        "outside the grid, on 2.0",
        edited("block = 1,0", "block = 1,9", THREE_BLOCKS),
        "warning",
        sim="2.0",
        fix="--sim 2.0 --salvage",
        after={K1: THREE_BLOCKS},
    ),
    Case(
        "block-id",
        "in a raw file",
        first(RAW + f"9 0 0 0 {MOV} \n".encode(), "kernel-1.trace"),
        cause="raw-id",
        fix="--salvage",
        after={K1: VALID},
    ),
    near_miss(
        "block-id",
        "in another order",
        edited("block = 0", "block = 1", kernel([[VALID_WARP]] * 2).replace(b"k = 1", b"k = 0")),
    ),
]
