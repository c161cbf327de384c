"""Cases for the `unknown-opcode` rule."""

from tests.support.cases import (
    AMPERE,
    ASYNC_COPY,
    EXIT,
    K1,
    MOV,
    PACK,
    Case,
    around,
    dropped,
    first,
    having,
    near_miss,
)
from tests.support.traces import one_warp

REDUCTION = "0010 ffffffff 0 REDG.E.ADD.F32.FTZ.RN.STRONG.GPU 2 R2 R1 4 1 0x7f0000001000 4"

CASES = [
    Case(
        "unknown-opcode",
        "F2FP on 1.2",
        having(PACK, binary_version=75),
        cause="opcode",
        sim="1.2",
        at="0010",
        fix="--sim 1.2 --substitute F2FP=F2F",
        after={K1: around(PACK.replace("F2FP", "F2F"), binary_version=75)},
    ),
    Case(
        "unknown-opcode",
        "REDG on 1.3",
        having(REDUCTION, binary_version=86),
        cause="opcode",
        sim="1.3",
        at="0010",
        fix="--sim 1.3 --substitute REDG=RED",
        after={K1: around(REDUCTION.replace("REDG", "RED"), binary_version=86)},
    ),
    Case(
        "unknown-opcode",
        "two that nobody knows",
        having("0010 ffffffff 1 R2 FNEW 0 0", "0020 ffffffff 1 R2 INEW.X 0 0"),
        count=2,
        fix="--substitute FNEW=FADD --substitute INEW=IADD",
    ),
    dropped(
        "unknown-opcode",
        "a load that nobody knows",
        having("0010 ffffffff 1 R2 LDNEW 1 R4 4 1 0x7f0000001000 4"),
    ),
    Case(
        "unknown-opcode",
        "LDGSTS on 1.2",
        having(ASYNC_COPY, **AMPERE),
        cause="ldgsts",
        sim="1.2",
        fix="--sim 1.2 --substitute LDGSTS=STS --only-errors",
    ),
    dropped(
        "unknown-opcode",
        "a Kepler load without a memory space",
        first(one_warp([MOV, "0010 ffffffff 1 R2 LDSLK 1 R4 4 1 0x10 4", EXIT], binary_version=35)),
        cause="unmodelled",
        sim="1.3",
        fix="--sim 1.3 --drop-broken",
    ),
    near_miss("unknown-opcode", "F2FP on 1.3", having(PACK, binary_version=75), sim="1.3"),
    near_miss(
        "unknown-opcode",
        "an idle LDGSTS on 1.2",
        having("0010 00000000 0 LDGSTS.E 2 R2 R4 4 1 0x0 0", **AMPERE),
        sim="1.2",
    ),
]
