"""Cases for the `stats-mismatch` rule."""

from tests.support.cases import AMPERE, ASYNC_COPY, K1, Case, around, first, near, row, xz
from tests.support.traces import SOUND

CASES = [
    Case("stats-mismatch", "a line fewer", first(SOUND, **row("6,6\n")), "warning", fix=None),
    near("stats-mismatch", "the same", first(SOUND, **row("5,5\n"))),
    near(
        "stats-mismatch",
        "LDGSTS is counted twice",
        first(xz(around(ASYNC_COPY, **AMPERE)), K1 + ".xz", **row("4,4\n")),
    ),
]
