"""Cases for the `lane-range` rule."""

from tests.support.cases import EIGHT_LANES, EXIT, K1, LOAD, Case, first, near_miss
from tests.support.traces import VALID_WARP, kernel, one_warp

CASES = [
    Case(
        "lane-range",
        "a full EXIT in a partial warp",
        first(one_warp([*EIGHT_LANES[:-1], EXIT], threads=8)),
        cause="absent-lane",
        at=EXIT,
        fix="--salvage",
        after={K1: one_warp(EIGHT_LANES, threads=8)},
    ),
    Case(
        "lane-range",
        "a full load in a partial warp",
        first(one_warp([LOAD, *EIGHT_LANES[2:]], threads=8)),
        cause="absent-lane-runs",
        fix="--salvage",
    ),
    near_miss("lane-range", "40 threads", first(kernel([[VALID_WARP, EIGHT_LANES]], threads=40))),
]
