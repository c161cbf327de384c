"""Cases for the `huge-memcpy` rule."""

from tests.support.cases import BOTH, LIST, Case, listed, near_miss

TOO_SLOW = "a memcpy of gigabytes takes minutes to simulate, even where it ends"

CASES = [
    Case(
        "huge-memcpy",
        "4 GiB",
        listed(f"MemcpyHtoD,0x0000000100000000,{2**32}\n{BOTH}"),
        "warning",
        "endless-memcpy",
        fix="--sim 1.3",
        after={
            LIST: f"MemcpyHtoD,0x0000000100000000,{2**31}\n"
            f"MemcpyHtoD,0x0000000180000000,{2**31}\n{BOTH}"
        },
        not_simulated=TOO_SLOW,
    ),
    near_miss(
        "huge-memcpy",
        "just under",
        listed(f"MemcpyHtoD,0x0,{2**32 - 32}\n{BOTH}"),
        not_simulated=TOO_SLOW,
    ),
]
