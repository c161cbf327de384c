"""Cases for the `missing-list` rule."""

from tests.support.cases import BOTH, K1, K2, LIST, SECOND, Case, first, near_miss
from tests.support.traces import MEMCPY, VALID

CASES = [
    Case(
        "missing-list",
        "the kernels are there",
        {K1: VALID, K2: SECOND},
        cause="no-list",
        after={LIST: BOTH},
    ),
    Case(
        "missing-list",
        "the raw list has the memcpys",
        {K1: VALID, "kernelslist": MEMCPY + "kernel-1.trace\n"},
        after={LIST: f"{MEMCPY}{K1}\n"},
    ),
    Case("missing-list", "an empty folder", {}, fix=None),
    near_miss(
        "missing-list", "a list with a context's names", first(VALID, "kernel-1-ctx_0x55dd.traceg")
    ),
]
