"""Cases for the `bad-instruction` rule."""

from tests.support.cases import (
    ADD,
    EXIT,
    HOPPER,
    INITIALISE,
    K1,
    LINEINFO,
    MOV,
    Case,
    dropped,
    edited,
    first,
    having,
    near_miss,
    numbered,
)
from tests.support.traces import VALID, VALID_WARP, kernel, one_warp

CASES = [
    Case(
        "bad-instruction",
        "the core columns",
        first(one_warp([f"7 12 {x}" for x in VALID_WARP])),
        cause="shifted",
        count=5,
        after={K1: VALID},
    ),
    dropped(
        "bad-instruction",
        "lineinfo that the header denies",
        first(one_warp(numbered(VALID_WARP), layout="5")),
    ),
    dropped("bad-instruction", "no tracer version", first(kernel(accelsim_tracer_version=None))),
    dropped(
        "bad-instruction",
        "truncated before the opcode",
        having("0010 ffffffff 1 R2 "),
        at="0010",
        count=1,
    ),
    Case(
        "bad-instruction",
        "a register more than the count",
        having(*(f"00{n}0 ffffffff 1 R2 FADD 1 R1 R3 0" for n in "12")),
        severity="warning",
        at="0010",
        count=2,
        fix=None,
    ),
    dropped(
        "bad-instruction",
        "a register in place of a DEPBAR's width",
        having("0010 ffffffff 0 DEPBAR.LE 0 R1 0 0", layout="5"),
    ),
    dropped(
        "bad-instruction",
        "a short mask",
        having("0010 fffffff 0 NOP 0 0", "0020 00000000 0 NOP 0 0"),
        cause="mask-digit",
    ),
    Case(
        "bad-instruction",
        "a short mask that a generator may have meant",
        having("0010 fffffff 0 NOP 0 0"),
        severity="warning",
        fix=None,
    ),
    near_miss(
        "bad-instruction",
        "masks of several widths",
        having("0010 fffffff 0 NOP 0 0", "0020 ff 0 NOP 0 0"),
    ),
    dropped("bad-instruction", "a mask of 36 bits", having("0010 fffffffff 0 NOP 0 0")),
    dropped("bad-instruction", "a PC of 36 bits", having("100000010 ffffffff 0 NOP 0 0")),
    *(
        Case(
            "bad-instruction",
            name,
            having(line, layout="5"),
            severity="warning",
            at="0010",
            fix=None,
        )
        for name, line in {
            "one line without its immediate": "0010 ffffffff 1 R2 MOV 1 R1 0 ",
            "no lane and no immediate": "0010 00000000 0 STG.E 2 R2 R1 4 1 0x0 0 ",
            "a hex immediate": "0010 ffffffff 1 R2 LDG.E 1 R1 4 1 0x7f4c21200000 4 0x10 ",
            "a float immediate": "0010 ffffffff 1 R2 FMUL 1 R1 0 1.5 ",
            "a repeated opcode": "0010 ffffffff 1 R2 S2R S2R 0 0 0 ",
        }.items()
    ),
    dropped(
        "bad-instruction",
        "a DEPBAR without its immediate",
        having("0010 ffffffff 0 DEPBAR.LE 0 0 ", layout="5"),
        cause="no-immediate",
    ),
    dropped(
        "bad-instruction",
        "a repeated opcode that hides the sources",
        having("0010 ffffffff 1 R2 FADD FADD 2 R1 R1 0"),
    ),
    near_miss("bad-instruction", "a mask of -1", having("0010 -1 1 R2 MOV 0 0")),
    dropped("bad-instruction", "a minus sign for a digit", having("0010 -0000001 1 R2 MOV 0 0")),
    dropped("bad-instruction", "RZ", having("0010 ffffffff 1 R2 MOV 1 RZ 0"), cause="bad-register"),
    near_miss(
        "bad-instruction",
        "no line has an immediate",
        first(one_warp([f"{line} " for line in VALID_WARP], layout="5")),
    ),
    dropped(
        "bad-instruction", "no register", having("0010 ffffffff 1 X2 MOV 0 0"), cause="bad-register"
    ),
    dropped(
        "bad-instruction", "a lost newline", edited(ADD + " \n", ADD + " "), cause="joined-lines"
    ),
    dropped(
        "bad-instruction",
        "two values in a group",
        having("0010 ffffffff 0 BAR.SYNC 1 R2 0 0 0 Val 2 00000000 00000001 ", **HOPPER),
        cause="bad-values",
        fix="--sim 2.0 --drop-broken",
    ),
    near_miss(
        "bad-instruction",
        "a fork's field, and any register number",
        having("0010 ffffffff 1 R300 MOV 0 0 0 STORE_DATA ", layout="5"),
    ),
    near_miss(
        "bad-instruction",
        "a later tracer version",
        first(kernel(layout="5", accelsim_tracer_version=7)),
    ),
    near_miss(
        "bad-instruction",
        "layout 1.2",
        first(
            one_warp(
                [MOV, "0090 0000000f 1 R2 LDG.E.SYS 1 R2 4 1 0x00007f4c21200000 4", EXIT],
                layout="1.2",
            )
        ),
    ),
    near_miss(
        "bad-instruction",
        "layout 3",
        having(
            "0260 00000001 1 R4 LDG.E.128.SYS 1 R4 16 2 0x7f03b6601a00",
            "0430 00000707 1 R14 LDG.E.CONSTANT.SYS 1 R10 4 2 0x7fa60fe01400 0 0 16 0 0",
            "1f80 00000000 1 R18 LDG.E.CONSTANT.SYS 1 R18 4 1 0x0 0",
        ),
    ),
    near_miss("bad-instruction", "layout 4", first(kernel(layout="4", enable_lineinfo=0))),
    near_miss(
        "bad-instruction",
        "layout 4 with lineinfo and an immediate",
        first(
            one_warp(
                numbered([MOV, "0090 0000000f 1 R2 LDG.E 1 R2 4 1 0x7f4c21200000 4", EXIT]),
                accelsim_tracer_version=4,
                **LINEINFO,
            )
        ),
    ),
    near_miss(
        "bad-instruction",
        "layout 5",
        having(
            "0040 ffffffff 1 R3 IADD3 2 R3 R255 0 -1 ",
            "00a0 00000005 0 STG.E 2 R2 R5 4 2 0x7f4c21200000 8 0 ",
            layout="5",
        ),
    ),
    near_miss(
        "bad-instruction",
        "layout 5 of the 2.0 tracer",
        having("0200 ffffffff 0 BAR.SYNC.DEFER_BLOCKING 0 0 1 128 ", layout="5-hopper"),
    ),
    near_miss(
        "bad-instruction",
        "layout 6",
        having(
            "0010 ffffffff 1 UR4 ULDC.64 0 0 0 0 NoVal ",
            INITIALISE.replace("0310", "0300"),
            "0310 00000001 1 R255 SYNCS.ARRIVE.TRANS64 2 R255 R3 4 2 0x400 0 0 "
            "Val 1 00000000 1 00000000 1 00004000 ",
            "0340 00000001 0 UTMALDG.2D 0 32 0x00000400 0 96 0 4 0x7f4c21200000 3 32 32 0 0 NoVal ",
            "0350 00000000 0 UTMALDG.2D 0 0 0x0 0 0 0 4 0x0 0 0 0 NoVal ",
            "0360 00000001 0 UBLKCP.S.G 0 16 0x00000400 1 0x0003 16 0 3 1 0x7f4c21200000 7 9 "
            "NoVal ",
            "0370 ffffffff 0 BAR.SYNC 1 R2 0 0 0 Val 32 " + "00000001 " * 32,
            "0380 ffffffff 0 MEMBAR.SC.GPU 0 0 0 0 Val ",
            **HOPPER,
        ),
    ),
    near_miss(
        "bad-instruction",
        "layout 6 with one immediate and no values",
        first(kernel(layout="5", accelsim_tracer_version=6)),
    ),
]
