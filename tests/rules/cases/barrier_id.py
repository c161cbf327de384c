"""Cases for the `barrier-id` rule."""

from tests.support.cases import BARRIER, HOPPER, K1, Case, around, having, near_miss

CASES = [
    Case(
        "barrier-id",
        "a count in the id's place",
        having(BARRIER + " 128 ", layout="5"),
        "warning",
        "barrier-id",
        fix=None,
    ),
    Case("barrier-id", "16", having(BARRIER + " 16 0 Val ", **HOPPER), sim="2.0", fix=None),
    Case(
        "barrier-id",
        "from a register",
        having("0010 ffffffff 1 R2 BAR.SYNC 0 0 64 0 Val 1 00000010 ", **HOPPER),
        sim="2.0",
        fix=None,
    ),
    Case(
        "barrier-id",
        "the id and the count in one register",
        having("0010 ffffffff 1 R2 BAR.SYNC 1 R2 0 0 0 Val 1 00200007 1 00200007 ", **HOPPER),
        sim="2.0",
        fix="--sim 2.0",
        after={K1: around(BARRIER + " 7 32 Val ", **HOPPER)},
    ),
    near_miss(
        "barrier-id",
        "15, an idle line, and a count beside a register",
        having(
            BARRIER + " 15 32 Val ",
            "0020 00000000 0 BAR.SYNC 0 0 99 0 Val ",
            "0030 ffffffff 1 R2 BAR.SYNC 0 0 32 0 Val 1 00000001 ",
            **HOPPER,
        ),
        sim="2.0",
    ),
]
