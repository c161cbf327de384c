"""Cases for the `warp-id` rule."""

from tests.support.cases import K1, TWO_WARPS, Case, edited, first, near_miss
from tests.support.traces import VALID, VALID_WARP, kernel

CASES = [
    Case(
        "warp-id",
        "one is missing",
        first(kernel(threads=64)),
        cause="lacking-warp",
        fix="--salvage",
    ),
    Case(
        "warp-id",
        "one is missing from a later block",
        first(kernel([[VALID_WARP] * 2, [VALID_WARP]])),
        fix="--salvage",
    ),
    Case(
        "warp-id",
        "beyond the block",
        edited("warp = 1", "warp = 900", TWO_WARPS),
        cause="warp-range",
        at="warp = 900",
        fix="--salvage",
    ),
    Case(
        "warp-id",
        "one too many",
        first(kernel([[VALID_WARP] * 2], threads=32)),
        fix="--salvage",
        after={K1: VALID},
    ),
    Case(
        "warp-id",
        "repeated in place of another",
        edited("warp = 1", "warp = 0", TWO_WARPS),
        fix="--salvage",
    ),
    Case(
        "warp-id",
        "repeated besides",
        edited("warp = 1", "warp = 0", kernel([[VALID_WARP, VALID_WARP[1:]]], threads=32)),
        cause="repeated-warp",
        fix="--salvage",
        after={K1: VALID},
    ),
    near_miss(
        "warp-id",
        "in another order",
        edited("warp = 0", "warp = 1", TWO_WARPS.replace(b"warp = 1", b"warp = 0")),
    ),
]
