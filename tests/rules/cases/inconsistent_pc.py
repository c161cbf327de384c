"""Cases for the `inconsistent-pc` rule."""

from tests.support.cases import EXIT, STORE, Case, first, near_miss
from tests.support.traces import VALID_WARP, kernel

LONG = [
    *(f"{16 * n:04x} ffffffff 1 R{n} FADD 2 R{n + 1} R1 0" for n in range(21)),
    "0150 ffffffff 0 EXIT 0 0",
]
CALL = "0150 ffffffff 0 CALL.ABS.NOINC 0 0"
LAST_STORE = ["0800" + STORE[4:], "0810" + EXIT[4:]]
RETURN = "{:04x} ffffffff 0 RET.ABS.NODEC 1 R20 0"


def changed(lines, old, new):
    assert sum(old in line for line in lines) == 1
    return [line.replace(old, new) for line in lines]


def warning(what, *warps, at):
    files = first(kernel([warps]))
    return Case("inconsistent-pc", what, files, severity="warning", fix=None, at=at, count=1)


def valid(what, *warps):
    return near_miss("inconsistent-pc", what, first(kernel([warps])))


CASES = [
    warning(
        "a source, in the last warp",
        *(VALID_WARP, VALID_WARP, changed(VALID_WARP, "2 R2 R1", "2 R6 R1")),
        at="0020 ffffffff 1 R3 FADD 2 R6",
    ),
    warning(
        "an opcode, in the first warp",
        *(changed(VALID_WARP, "FADD", "DADD"), VALID_WARP, VALID_WARP),
        at="0020 ffffffff 1 R3 DADD",
    ),
    warning(
        "a load's destination, in one of two warps",
        [*LONG[:-1], "0150" + VALID_WARP[1][4:], EXIT],
        [*LONG[:-1], "0150" + VALID_WARP[1][4:].replace("R2", "R3"), EXIT],
        at="0150 ffffffff 1 R3",
    ),
    warning(
        "another line's PC", LONG, LONG, changed(LONG, "0030", "0130"), at="0130 ffffffff 1 R3 "
    ),
    warning("a PC outside the code", LONG, LONG, changed(LONG, "0030", "4030"), at="4030"),
    warning(
        "a comparison with a misaligned PC",
        *(LONG, LONG, [*LONG[:-1], "0154 ffffffff 0 ISETP.GE.AND 1 R2 0", EXIT]),
        at="0154",
    ),
    warning(
        "a shuffle without a destination, at a PC outside the code",
        *(LONG, LONG, [*LONG[:-1], "4150 ffffffff 0 SHFL.IDX 1 R2 0", EXIT]),
        at="4150",
    ),
    valid("one warp calls a function", LONG, LONG, [*LONG[:-1], CALL, *VALID_WARP[:3], EXIT]),
    valid("a function that only returns", LONG, LONG, [*LONG[:-1], CALL, RETURN.format(0), EXIT]),
    valid("one PC for everything", *[["0000" + line[4:] for line in LONG]] * 3),
    valid("two programs", LONG, LONG, *[changed(LONG, "1 R3 ", "1 R9 ")] * 2),
    valid(
        "one warp jumps to a last store",
        *(LONG, LONG),
        [*LONG[:-1], "0150 ffffffff 0 BRA 0 0", *LAST_STORE],
    ),
    valid("a warp that was ended early", LONG, LONG, [*LONG[:4], EXIT]),
]
