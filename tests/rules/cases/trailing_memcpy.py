"""Cases for the `trailing-memcpy` rule."""

from tests.support.cases import BOTH, K1, K2, LIST, Case, listed, near_miss
from tests.support.traces import MEMCPY

CASES = [
    Case(
        "trailing-memcpy",
        "on any release",
        listed(BOTH + MEMCPY * 2),
        "warning",
        "final-memcpy",
        count=2,
        fix="--sim 1.3",
        after={LIST: BOTH},
    ),
    Case("trailing-memcpy", "on dev25", listed(BOTH + MEMCPY), sim="dev25", fix="--sim dev25"),
    near_miss("trailing-memcpy", "on 1.2", listed(BOTH + MEMCPY), sim="1.2"),
    near_miss("trailing-memcpy", "on 2.0", listed(BOTH + MEMCPY), sim="2.0"),
    near_miss("trailing-memcpy", "between kernels", listed(f"{K1}\n{MEMCPY}{K2}\n")),
]
