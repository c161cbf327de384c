"""Cases for the `unaligned-memcpy` rule."""

from tests.support.cases import BOTH, Case, listed, near_miss
from tests.support.traces import MEMCPY

CASES = [
    Case(
        "unaligned-memcpy",
        "by 4 bytes",
        listed(MEMCPY.replace("1000", "1004") + BOTH),
        "note",
        fix=None,
    ),
    near_miss("unaligned-memcpy", "an odd size", listed(MEMCPY.replace("128", "3") + BOTH)),
]
