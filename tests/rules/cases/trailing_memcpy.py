"""Cases for the `trailing-memcpy` rule."""

from tests.support.cases import BOTH, K1, K2, LIST, Case, listed, near
from tests.support.traces import COPY

CASES = [
    Case(
        "trailing-memcpy",
        "on any release",
        listed(BOTH + COPY * 2),
        "warning",
        "trailing-copy",
        count=2,
        fix="--sim 1.3",
        after={LIST: BOTH},
    ),
    Case("trailing-memcpy", "on dev25", listed(BOTH + COPY), sim="dev25", fix="--sim dev25"),
    near("trailing-memcpy", "on 1.2", listed(BOTH + COPY), sim="1.2"),
    near("trailing-memcpy", "between kernels", listed(f"{K1}\n{COPY}{K2}\n")),
]
