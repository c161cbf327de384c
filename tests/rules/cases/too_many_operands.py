"""Cases for the `too-many-operands` rule."""

from tests.support.cases import K1, Case, around, having, near_miss

FIVE_SOURCES = "0010 ffffffff 1 R2 IMAD 5 R1 R3 R4 R5 R6 0"

CASES = [
    Case(
        "too-many-operands",
        "five sources",
        having(FIVE_SOURCES),
        cause="sources",
        fix="--salvage",
        after={K1: around("0010 ffffffff 1 R2 IMAD 4 R1 R3 R4 R5 0")},
    ),
    Case(
        "too-many-operands",
        "one of them is the zero register",
        having(FIVE_SOURCES.replace("R3", "R255")),
        sim="1.3",
        fix="--sim 1.3 --salvage",
        repair="--sim 1.3",
        after={K1: around("0010 ffffffff 1 R2 IMAD 4 R1 R4 R5 R6 0")},
    ),
    Case(
        "too-many-operands",
        "two destinations",
        having("0010 ffffffff 2 R2 R3 IMAD 1 R1 0"),
        cause="destinations",
        sim="dev25",
        fix="--sim dev25 --salvage",
    ),
    near_miss(
        "too-many-operands", "four sources", having("0010 ffffffff 1 R2 IMAD 4 R1 R3 R4 R5 0")
    ),
]
