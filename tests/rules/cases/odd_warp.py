"""Cases for the `odd-warp` rule."""

from tests.support.cases import ADD, EXIT, K1, LIST, LOAD, MOV, STORE, Case, near_miss
from tests.support.traces import VALID_WARP, kernel

EVEN_WARP = [MOV, LOAD, ADD, EXIT]
ODD = {K1: kernel([[EVEN_WARP, VALID_WARP]] * 2), LIST: f"{K1}\n"}
EVEN = {K1: kernel([[EVEN_WARP]]), LIST: f"{K1}\n"}
PADDED = kernel([[EVEN_WARP, [MOV, LOAD, ADD, STORE, "0040 00000000 0 NOP 0 0", EXIT]]] * 2)
REAL_CACHE = {"-gpgpu_perfect_inst_const_cache": "0"}

CASES = [
    Case(
        "odd-warp",
        "with a perfect instruction cache",
        ODD,
        "note",
        cause="odd-warp",
        at="warp = 1",
        count=2,
        sim="dev25",
        gpu={},
        fix=None,
        repair="--sim dev25 --pad-odd-warps",
        after={K1: PADDED},
    ),
    Case(
        "odd-warp",
        "with instruction cache misses",
        ODD,
        "warning",
        cause="odd-warp-with-misses",
        sim="dev25",
        gpu=REAL_CACHE,
        fix="--sim dev25 --pad-odd-warps",
        after={K1: PADDED},
    ),
    near_miss("odd-warp", "an even warp", EVEN, sim="dev25", gpu=REAL_CACHE),
    near_miss("odd-warp", "on 1.3", ODD, sim="1.3", gpu=REAL_CACHE),
    near_miss("odd-warp", "on any release", ODD),
]
