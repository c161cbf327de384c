"""Cases for the `truncated-list` rule."""

from tests.support.cases import BOTH, K1, LIST, Case, listed, near_miss
from tests.support.traces import MEMCPY

CASES = [
    Case(
        "truncated-list", "inside a name", listed(BOTH[:-5]), cause="cut-list", after={LIST: BOTH}
    ),
    Case("truncated-list", "before the last letter", listed(BOTH[:-2]), after={LIST: BOTH}),
    Case(
        "truncated-list",
        "inside the word kernel",
        listed(f"{K1}\nker"),
        cause="cut-word",
        after={LIST: BOTH},
    ),
    Case(
        "truncated-list",
        "inside a memcpy",
        listed(f"{K1}\n{MEMCPY[:20]}"),
        cause="cut-copy",
        after={LIST: BOTH},
    ),
    near_miss("truncated-list", "after the last letter", listed(MEMCPY + BOTH[:-1])),
]
