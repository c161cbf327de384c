"""Cases for the `doubled-ldgsts` rule."""

from tests.support.cases import AMPERE, ASYNC_COPY, K1, SHARED_HALF, Case, around, having, near_miss

CASES = [
    Case(
        "doubled-ldgsts",
        "both lines",
        having(SHARED_HALF, ASYNC_COPY, **AMPERE),
        cause="doubled-ldgsts",
        sim="1.3",
        fix="--sim 1.3",
        after={K1: around(ASYNC_COPY, **AMPERE)},
    ),
    near_miss(
        "doubled-ldgsts",
        "two instructions",
        having(ASYNC_COPY, "0020" + ASYNC_COPY[4:], **AMPERE),
        sim="1.3",
    ),
]
