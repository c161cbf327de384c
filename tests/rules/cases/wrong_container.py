"""Cases for the `wrong-container` rule."""

import gzip

from tests.support.cases import (
    BOTH,
    K1,
    K2,
    LIST,
    Case,
    first,
    near_miss,
    xz,
)
from tests.support.traces import (
    VALID,
)

CASES = [
    Case(
        "wrong-container",
        "xz named as text",
        first(xz(VALID)),
        cause="lying-suffix",
        after={LIST: f"{K1}.xz\n{K2}\n", K1 + ".xz": VALID},
    ),
    Case(
        "wrong-container",
        "text named as xz",
        first(VALID, K1 + ".xz"),
        cause="misnamed-text",
        after={LIST: BOTH, K1: VALID},
    ),
    Case("wrong-container", "grouped text named as raw", first(VALID, "kernel-1.trace"), fix=None),
    Case("wrong-container", "another suffix", first(VALID, K1 + ".old"), cause="unknown-suffix"),
    Case("wrong-container", "gzip", first(gzip.compress(VALID)), fix=None),
    near_miss("wrong-container", "xz named as xz", first(xz(VALID), K1 + ".xz")),
]
