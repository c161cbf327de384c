"""Cases for the `null-address` rule."""

from tests.support.cases import UNLISTED, Case, having, near_miss

CASES = [
    Case(
        "null-address",
        "a global load",
        having("0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x0 0"),
        cause="null-address",
        at="0010",
        fix=None,
        repair="--drop-broken",
        left=(UNLISTED,),
    ),
    near_miss(
        "null-address",
        "shared and idle accesses",
        having("0010 ffffffff 1 R2 LDS 1 R4 4 1 0x0 0", "0020 00000000 1 R2 LDG.E 1 R4 4 1 0x0 0"),
    ),
    near_miss(
        "null-address", "an idle generic load", having("0020 00000000 1 R2 LD.E 1 R4 4 1 0x0 0")
    ),
]
