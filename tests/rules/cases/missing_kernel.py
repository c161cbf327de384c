"""Cases for the `missing-kernel` rule."""

from tests.support.cases import (
    BOTH,
    K1,
    K2,
    LIST,
    SECOND,
    Case,
    dropped,
    first,
    listed,
    near_miss,
    xz,
)
from tests.support.traces import VALID

CASES = [
    Case(
        "missing-kernel",
        "at the end",
        listed(f"{BOTH}kernel-3.traceg\n"),
        cause="no-kernel-file",
        after={LIST: BOTH},
    ),
    dropped("missing-kernel", "at the start", {K2: SECOND, LIST: BOTH}, left=()),
    Case("missing-kernel", "unpacked since", listed(f"{K1}.xz\n{K2}\n"), after={LIST: BOTH}),
    Case(
        "missing-kernel",
        "compressed since",
        {K1 + ".xz": xz(VALID), K2: SECOND, LIST: BOTH},
        after={LIST: f"{K1}.xz\n{K2}\n"},
    ),
    Case("missing-kernel", "the only one", {LIST: f"{K1}\n"}, fix=None),
    near_miss("missing-kernel", "a gap in the numbers", first(VALID, "kernel-7.traceg")),
]
