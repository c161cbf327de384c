"""Cases for the `depbar-range` rule."""

from tests.support.cases import AMPERE, HOPPER, K1, Case, around, having, near_miss

GROUP = "0020 ffffffff 0 LDGDEPBAR 0 0"


def depbar(allowed):
    return f"0030 ffffffff 0 DEPBAR.LE 0 0 {allowed} "


def on_hopper(allowed, opcode="DEPBAR.LE"):
    return f"0030 ffffffff 0 {opcode} 0 0 {allowed} 0 Val "


BULK_GROUP = "0024 ffffffff 0 UTMACMDFLUSH 0 0"
LATER_GROUP = GROUP.replace("0020", "0040")
LATER_WAIT = on_hopper(3).replace("0030", "0050")

CASES = [
    Case(
        "depbar-range",
        "one more than the groups",
        having(GROUP, depbar(2), **AMPERE),
        "warning",
        "depbar",
        at="0030",
        fix="--sim 1.3",
        after={K1: around(GROUP, depbar(1), **AMPERE)},
    ),
    Case(
        "depbar-range",
        "no groups",
        having(depbar(1), **AMPERE),
        cause="depbar-other-group",
        sim="dev25",
        fix="--sim dev25",
        after={K1: around(depbar(0), **AMPERE)},
    ),
    Case(
        "depbar-range",
        "on 2.0, only after an LDGDEPBAR",
        having(GROUP, BULK_GROUP, on_hopper(2), LATER_GROUP, LATER_WAIT, **HOPPER),
        at="0050",
        count=1,
        sim="2.0",
        fix="--sim 2.0",
        after={
            K1: around(
                GROUP,
                BULK_GROUP,
                on_hopper(2),
                LATER_GROUP,
                LATER_WAIT.replace(" 3 ", " 2 "),
                **HOPPER,
            )
        },
    ),
    Case(
        "depbar-range",
        "of a warp group",
        having(GROUP, on_hopper(2, "WARPGROUP.DEPBAR.LE"), **HOPPER),
        sim="2.0",
        fix="--sim 2.0",
        after={K1: around(GROUP, on_hopper(1, "WARPGROUP.DEPBAR.LE"), **HOPPER)},
    ),
    near_miss("depbar-range", "no groups on 2.0", having(on_hopper(1), **HOPPER), sim="2.0"),
    near_miss(
        "depbar-range",
        "a GMMA closed the last group",
        having(
            GROUP,
            "0024 ffffffff 1 R24 HGMMA.64x64x16.F32 1 R24 1 0 0 0 Val 1 00000000 1 00000000 ",
            on_hopper(2, "WARPGROUP.DEPBAR.LE"),
            **HOPPER,
        ),
        sim="2.0",
    ),
    near_miss(
        "depbar-range",
        "as many as the groups",
        having(depbar(0), GROUP, depbar(1), GROUP, depbar(2), depbar(0), **AMPERE),
        sim="1.3",
    ),
]
