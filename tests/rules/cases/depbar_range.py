"""Cases for the `depbar-range` rule."""

from tests.support.cases import AMPERE, K1, Case, around, having, near_miss

GROUP = "0020 ffffffff 0 LDGDEPBAR 0 0"


def depbar(allowed):
    return f"0030 ffffffff 0 DEPBAR.LE 0 0 {allowed} "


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
        sim="dev25",
        fix="--sim dev25",
        after={K1: around(depbar(0), **AMPERE)},
    ),
    near_miss(
        "depbar-range",
        "as many as the groups",
        having(depbar(0), GROUP, depbar(1), GROUP, depbar(2), depbar(0), **AMPERE),
        sim="1.3",
    ),
]
