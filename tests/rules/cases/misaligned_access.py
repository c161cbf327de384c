"""Cases for the `misaligned-access` rule."""

from tests.support.cases import K1, Case, around, having, near_miss

CASES = [
    Case(
        "misaligned-access",
        "a local word",
        having("0010 00000001 1 R2 LDL 1 R1 4 2 0xfffc02"),
        cause="local-alignment",
        fix="--salvage",
        after={K1: around("0010 00000001 1 R2 LDL 1 R1 4 2 0xfffc00")},
    ),
    Case(
        "misaligned-access",
        "a signed local byte",
        having("0010 00000001 1 R2 LDL.S8 1 R1 4 2 0xfffc01"),
        sim="1.3",
        fix="--sim 1.3",
    ),
    Case(
        "misaligned-access",
        "a generic store to local memory",
        having("0010 00000001 0 ST.E 2 R1 R2 4 2 0x7f0012000002"),
        sim="1.2",
        fix="--sim 1.2 --salvage",
    ),
    Case(
        "misaligned-access",
        "an atomic across segments",
        having("0010 00000001 1 R2 ATOMG.E.ADD.64 1 R1 8 2 0x7f000000101c"),
        cause="atomic-alignment",
        sim="1.3",
        fix="--sim 1.3 --salvage",
    ),
    near_miss(
        "misaligned-access",
        "what the simulator takes",
        having(
            "0010 00000001 1 R2 LDL.U8 1 R1 1 2 0xfffc03",
            "0020 00000001 1 R2 LDL.U16 1 R1 2 2 0xfffc02",
            "0030 00000001 1 R2 LDG.E 1 R1 4 2 0x7f000000101e",
            "0040 00000001 1 R2 ATOMG.E.ADD.64 1 R1 8 2 0x7f0000001018",
        ),
    ),
]
