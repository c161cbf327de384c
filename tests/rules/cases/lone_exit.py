"""Cases for the `lone-exit` rule."""

from tests.support.cases import EXIT, K1, MOV, Case, first, near_miss
from tests.support.traces import VALID_WARP, kernel, one_warp

CASES = [
    Case(
        "lone-exit",
        "on dev25",
        first(kernel([[VALID_WARP, [EXIT]]])),
        cause="lone-exit",
        sim="dev25",
        fix="--sim dev25",
        after={K1: kernel([[VALID_WARP, ["0000 00000000 0 NOP 0 0", EXIT]]])},
    ),
    Case("lone-exit", "on any release", first(one_warp([EXIT])), "warning", fix="--sim dev25"),
    near_miss("lone-exit", "two lines", first(one_warp([MOV, EXIT]))),
    near_miss("lone-exit", "on 1.3", first(one_warp([EXIT])), sim="1.3"),
]
