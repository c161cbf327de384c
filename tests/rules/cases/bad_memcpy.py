"""Cases for the `bad-memcpy` rule."""

from tests.support.cases import BOTH, LIST, Case, listed, near
from tests.support.traces import COPY

CASES = [
    Case(
        "bad-memcpy",
        "a fourth field",
        listed(f"{COPY[:-1]},0\n{BOTH}"),
        cause="copy-fields",
        after={LIST: COPY + BOTH},
    ),
    Case("bad-memcpy", "a leading space", listed(f" {COPY}{BOTH}"), after={LIST: COPY + BOTH}),
    Case("bad-memcpy", "no size", listed(f"MemcpyHtoD,0x1000\n{BOTH}"), fix=None),
    Case(
        "bad-memcpy",
        "no numbers",
        listed(f"MemcpyHtoD,here,0\n{BOTH}"),
        cause="copy-numbers",
        fix=None,
    ),
    near("bad-memcpy", "a short address", listed(f"MemcpyHtoD,0x1000,0\n{BOTH}")),
]
