"""Cases for the `bad-addresses` rule."""

from tests.support.cases import HOPPER, Case, dropped, having, near_miss

CASES = [
    dropped(
        "bad-addresses",
        "width 0",
        having("0010 ffffffff 1 R2 LDG.E 1 R4 0"),
        cause="no-addresses",
        at="0010",
    ),
    dropped("bad-addresses", "width 0 in an idle line", having("0010 00000000 1 R2 LDG.E 1 R4 0")),
    dropped(
        "bad-addresses",
        "an unknown mode",
        having("0010 ffffffff 1 R2 LDG.E 1 R4 4 7 0x7f0000001000 4"),
        cause="address-mode",
    ),
    dropped(
        "bad-addresses",
        "too few steps",
        having("0010 0000000f 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4"),
        cause="address-count",
    ),
    dropped(
        "bad-addresses",
        "one step short, which the immediate hides",
        having("0010 00000007 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4", layout="5"),
    ),
    dropped(
        "bad-addresses",
        "too many steps",
        having("0010 00000003 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4 4 4", layout="5"),
    ),
    dropped(
        "bad-addresses",
        "a stride over a gap",
        having("0010 00000005 1 R2 LDG.E 1 R4 4 1 0x7f0000001000 4", layout="5"),
    ),
    dropped(
        "bad-addresses",
        "an unknown TMA mode",
        having("0340 00000001 0 UTMALDG.2D 0 32 0x00000400 0 96 0 5 0x7f4c21200000 1", **HOPPER),
        fix="--sim 2.0 --drop-broken",
    ),
    Case(
        "bad-addresses",
        "an old tracer's surplus",
        having("0010 00000003 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4 4 4"),
        "warning",
        fix=None,
    ),
    near_miss(
        "bad-addresses",
        "every mode",
        having(
            "0010 00000005 1 R2 LDG.E 1 R4 4 0 0x00007f0000001000 0x00007f0000001008",
            "0020 00000000 1 R2 LDG.E 1 R4 4 0",
            "0030 00000ff0 1 R2 LDG.E 1 R4 4 1 0x7f0000001000 -4",
            "0040 80000001 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 -4096",
            "0050 ffffffff 1 R2 LDC 1 R4 0",
            layout="5",
        ),
    ),
]
