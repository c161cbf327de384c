"""Cases for the `zero-mask-exit` rule."""

from tests.support.cases import Case, having, near_miss

CASES = [
    Case(
        "zero-mask-exit",
        "it counts lines",
        having(*["0010 00000000 0 EXIT 0 0"] * 2),
        "note",
        at="0010 00000000",
        count=2,
        fix=None,
    ),
    near_miss(
        "zero-mask-exit",
        "other idle lines",
        having("0010 00000000 0 BRA 0 0", "0020 00000000 1 R2 LDG.E 1 R4 4 1 0x0 0"),
    ),
]
