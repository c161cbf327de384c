"""Cases for the `wrong-container` rule."""

import gzip

from tests.support.cases import (
    BOTH,
    K1,
    K2,
    LIST,
    Case,
    first,
    near,
    xz,
)
from tests.support.traces import (
    SOUND,
)

CASES = [
    Case(
        "wrong-container",
        "xz named as text",
        first(xz(SOUND)),
        cause="lying-suffix",
        after={LIST: f"{K1}.xz\n{K2}\n", K1 + ".xz": SOUND},
    ),
    Case(
        "wrong-container",
        "text named as xz",
        first(SOUND, K1 + ".xz"),
        cause="misnamed-text",
        after={LIST: BOTH, K1: SOUND},
    ),
    Case("wrong-container", "grouped text named as raw", first(SOUND, "kernel-1.trace"), fix=None),
    Case("wrong-container", "another suffix", first(SOUND, K1 + ".old"), cause="unknown-suffix"),
    Case("wrong-container", "gzip", first(gzip.compress(SOUND)), fix=None),
    near("wrong-container", "xz named as xz", first(xz(SOUND), K1 + ".xz")),
]
