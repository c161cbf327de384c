"""Cases for the `bad-memcpy` rule."""

from tests.support.cases import BOTH, LIST, Case, listed, near_miss
from tests.support.traces import MEMCPY

CASES = [
    Case(
        "bad-memcpy",
        "a fourth field",
        listed(f"{MEMCPY[:-1]},0\n{BOTH}"),
        cause="copy-fields",
        after={LIST: MEMCPY + BOTH},
    ),
    Case("bad-memcpy", "a leading space", listed(f" {MEMCPY}{BOTH}"), after={LIST: MEMCPY + BOTH}),
    Case("bad-memcpy", "no size", listed(f"MemcpyHtoD,0x1000\n{BOTH}"), fix=None),
    Case(
        "bad-memcpy",
        "no numbers",
        listed(f"MemcpyHtoD,here,0\n{BOTH}"),
        cause="copy-numbers",
        fix=None,
    ),
    near_miss("bad-memcpy", "a short address", listed(f"MemcpyHtoD,0x1000,0\n{BOTH}")),
]
