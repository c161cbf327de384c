"""Cases for the `unsupported-variant` rule."""

from tests.support.cases import ARRIVE, HOPPER, INITIALISE, TRYWAIT, Case, having, near_miss, syncs


def gmma(size):
    return f"0100 ffffffff 1 R24 HGMMA.{size}.F32 1 R24 1 0 0 0 Val 1 00000000 1 00000000 "


INVALIDATE = "0130 00000001 0 SYNCS.CCTL.IV 1 R255 4 2 0x400"

CASES = [
    *(
        Case("unsupported-variant", what, having(line, **HOPPER), cause=cause, sim="2.0", fix=None)
        for what, cause, line in [
            ("SYNCS", "syncs-form", syncs("CCTL.IV", "00000000")),
            ("an arrival", "arrive-form", syncs("ARRIVE.TRANS64.NEW", "00000000", "00000000")),
            ("one source", "syncs-operand", syncs("ARRIVE.TRANS64", "00000000")),
            ("A0TX with one source", "syncs-operand", syncs("ARRIVE.TRANS64.A0TX", "00000000")),
            ("mbarrier.inval", "syncs-without-values", INVALIDATE),
            ("ARRIVES", "arrives-form", "0010 ffffffff 0 ARRIVES.LDGSTSBAR.64 1 R255 8 1 0x400 0"),
            ("no addresses", "syncs-operand", "0010 ffffffff 0 ARRIVES.LDGSTSBAR.64.TRANSCNT 0 0"),
            ("two thread counts", "unmirrored", syncs("EXCH.64", "00000000", "0000100000000002")),
            ("a GMMA size", "gmma-shape", gmma("64x48x16")),
            ("no GMMA size", "gmma-shape", gmma("SP")),
        ]
    ),
    Case(
        "unsupported-variant",
        "a FENCE without active lanes",
        having("0010 00000000 0 FENCE.VIEW.ASYNC.G 0 0", **HOPPER),
        cause="fence-form",
        sim="2.0",
        fix="--sim 2.0 --substitute FENCE.VIEW.ASYNC.G=FENCE.VIEW.ASYNC.S",
    ),
    near_miss(
        "unsupported-variant",
        "the modelled forms",
        having(
            INITIALISE,
            ARRIVE,
            TRYWAIT,
            syncs("ARRIVE.TRANS64.A1T0", "00000000"),
            gmma("64x56x16"),
            gmma("64x192x16"),
            "0010 ffffffff 0 FENCE.VIEW.ASYNC.S 0 0",
            **HOPPER,
        ),
        sim="2.0",
    ),
]
