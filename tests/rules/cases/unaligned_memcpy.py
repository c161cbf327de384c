"""Cases for the `unaligned-memcpy` rule."""

from tests.support.cases import BOTH, Case, listed, near
from tests.support.traces import COPY

CASES = [
    Case(
        "unaligned-memcpy",
        "by 4 bytes",
        listed(COPY.replace("1000", "1004") + BOTH),
        "note",
        fix=None,
    ),
    near("unaligned-memcpy", "an odd size", listed(COPY.replace("128", "3") + BOTH)),
]
