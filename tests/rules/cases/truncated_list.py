"""Cases for the `truncated-list` rule."""

from tests.support.cases import BOTH, K1, LIST, Case, listed, near
from tests.support.traces import COPY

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
        "inside a copy",
        listed(f"{K1}\n{COPY[:20]}"),
        cause="cut-copy",
        after={LIST: BOTH},
    ),
    near("truncated-list", "after the last letter", listed(COPY + BOTH[:-1])),
]
