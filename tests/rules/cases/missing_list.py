"""Cases for the `missing-list` rule."""

from tests.support.cases import BOTH, K1, K2, LIST, SECOND, Case, first, near
from tests.support.traces import COPY, SOUND

CASES = [
    Case(
        "missing-list",
        "the kernels are there",
        {K1: SOUND, K2: SECOND},
        cause="no-list",
        after={LIST: BOTH},
    ),
    Case(
        "missing-list",
        "the raw list has the copies",
        {K1: SOUND, "kernelslist": COPY + "kernel-1.trace\n"},
        after={LIST: f"{COPY}{K1}\n"},
    ),
    Case("missing-list", "an empty folder", {}, fix=None),
    near(
        "missing-list", "a list with a context's names", first(SOUND, "kernel-1-ctx_0x55dd.traceg")
    ),
]
