"""Cases for the `block-count` rule."""

from tests.support.cases import K1, THREE_BLOCKS, Case, edited, near_miss
from tests.support.traces import VALID_WARP, kernel

CASES = [
    Case(
        "block-count",
        "one is missing in the middle",
        edited("block = 1", "block = 2", kernel([[VALID_WARP]] * 2, grid=(3, 1, 1))),
        cause="lacking-blocks",
        at="-grid",
        fix="--salvage",
        after={K1: kernel([[VALID_WARP]] * 2)},
    ),
    Case(
        "block-count",
        "beyond the grid",
        edited("(3,1,1)", "(1,1,1)", THREE_BLOCKS),
        cause="extra-blocks",
        count=2,
        fix="--salvage",
        after={K1: THREE_BLOCKS},
    ),
    near_miss(
        "block-count",
        "a grid in three dimensions",
        edited("block = 1,0,0", "block = 0,0,1", kernel([[VALID_WARP]] * 2, grid=(1, 1, 2))),
    ),
]
