"""Cases for the `bad-memcpy` rule."""

from tests.support.cases import BOTH, K1, LIST, Case, listed, near_miss
from tests.support.traces import MEMCPY

CASES = [
    Case(
        "bad-memcpy",
        "a fourth field",
        listed(f"{MEMCPY[:-1]},0\n{BOTH}"),
        cause="memcpy-fields",
        after={LIST: MEMCPY + BOTH},
    ),
    Case("bad-memcpy", "a leading space", listed(f" {MEMCPY}{BOTH}"), after={LIST: MEMCPY + BOTH}),
    Case("bad-memcpy", "no size", listed(f"MemcpyHtoD,0x1000\n{BOTH}"), fix=None),
    Case(
        "bad-memcpy",
        "no numbers",
        listed(f"MemcpyHtoD,here,0\n{BOTH}"),
        cause="memcpy-numbers",
        fix=None,
    ),
    Case(
        "bad-memcpy",
        "two trailing commas",
        listed(f"{MEMCPY[:-1]},,\n{BOTH}"),
        cause="memcpy-fields",
    ),
    Case(
        "bad-memcpy",
        "a size in hex",
        listed(f"MemcpyHtoD,0x1000,0x80,\n{BOTH}"),
        cause="memcpy-numbers",
        fix=None,
    ),
    Case("bad-memcpy", "a unit", listed(f"MemcpyHtoD,0x1000,4K\n{BOTH}"), "warning", fix=None),
    Case(
        "bad-memcpy", "thousands", listed(f"MemcpyHtoD,0x1000,4 096\n{BOTH}"), "warning", fix=None
    ),
    Case("bad-memcpy", "a lost newline", listed(f"{MEMCPY[:-1]} {K1}\n{BOTH}"), fix=None),
    near_miss("bad-memcpy", "a trailing comma", listed(f"{MEMCPY[:-1]},\n{BOTH}")),
    near_miss(
        "bad-memcpy",
        "other text, blanks, signs and zeros",
        listed(f"MemcpyHtoDAsync ,\t+000000000000001000 (x),+128.0 # 32 floats\n{BOTH}"),
    ),
    near_miss("bad-memcpy", "a short address", listed(f"MemcpyHtoD,0x1000,0\n{BOTH}")),
]
