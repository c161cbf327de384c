"""Cases for the `access-width` rule."""

from tests.support.cases import K1, Case, around, having, near_miss

GLOBAL = "0010 ffffffff 1 R2 {} 1 R4 32 1 0x7f0000001000 32"
SHARED = "0010 ffffffff 1 R2 {} 1 R4 4 1 0x7f0010000000 32"


def resized(line, old, new, cause="uncoalesced-width"):
    files, after = having(line.format(old)), {K1: around(line.format(new))}
    return Case("access-width", old, files, cause=cause, at="0010", fix="--salvage", after=after)


CASES = [
    resized(GLOBAL, "LDG.E.ENL2.256", "LDG.E.ENL2.128"),
    resized(GLOBAL, "LD.E.96.SYS", "LD.E.64.SYS"),
    resized("0010 ffffffff 0 {} 1 R4 3 1 0x7f0000001000 32", "STG.E.U24", "STG.E.U16"),
    resized(SHARED, "LDS.U4", "LDS.U8", "sub-byte-width"),
    near_miss(
        "access-width",
        "shared memory, no active lane, and a number that is no width",
        having(
            SHARED.format("LDS.96"),
            SHARED.format("LD.E.256").replace("0010", "0020", 1),
            "0030 00000000 1 R2 LDG.E.256 1 R4 32 1 0x0 0",
            GLOBAL.format("LDG.E.LTC256B.128").replace("0010", "0040", 1),
            "0050 ffffffff 1 R2 HMMA.884.F32 1 R4 0",
        ),
    ),
]
