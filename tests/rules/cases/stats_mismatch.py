"""Cases for the `stats-mismatch` rule."""

from tests.support.cases import AMPERE, ASYNC_COPY, K1, Case, around, first, near_miss, row, xz
from tests.support.traces import VALID

CASES = [
    Case("stats-mismatch", "a line fewer", first(VALID, **row("6,6\n")), "warning", fix=None),
    near_miss("stats-mismatch", "the same", first(VALID, **row("5,5\n"))),
    near_miss(
        "stats-mismatch",
        "LDGSTS is counted twice",
        first(xz(around(ASYNC_COPY, **AMPERE)), K1 + ".xz", **row("4,4\n")),
    ),
]
