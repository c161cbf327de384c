"""Cases for the `store-destination` rule."""

from tests.support.cases import K1, Case, around, having, near_miss

LINES = {
    "a global store": "0010 ffffffff {} STG.E 1 R4 4 1 0x7f0000001000 4",
    "a shared store": "0010 ffffffff {} STS 1 R4 4 1 0x0 4",
    "a local store": "0010 ffffffff {} STL 1 R4 4 1 0xfffc00 0",
    "a generic store": "0010 ffffffff {} ST.E 1 R4 4 1 0x7f0000001000 4",
    "no active lane": "0010 00000000 {} STG.E 1 R4 4 1 0x0 0",
    "a MEMBAR": "0010 ffffffff {} MEMBAR.SC.GPU 0 0",
}

CASES = [
    *(
        Case(
            "store-destination",
            what,
            having(line.format("1 R2")),
            cause="no-writeback",
            at="0010",
            after={K1: around(line.format("0"))},
        )
        for what, line in LINES.items()
    ),
    near_miss(
        "store-destination",
        "atomics",
        having(
            "0010 ffffffff 1 R2 ATOMG.E.ADD 1 R4 4 1 0x7f0000001000 4",
            "0020 ffffffff 1 R3 RED.E.ADD 1 R4 4 1 0x7f0000001000 4",
            "0030 ffffffff 1 R5 ATOMS.ADD 1 R4 4 1 0x0 4",
        ),
    ),
]
