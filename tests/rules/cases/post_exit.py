"""Cases for the `post-exit` rule."""

from tests.support.cases import (
    ADD,
    BARRIER,
    EXIT,
    IDLE_EXIT,
    K1,
    LOAD,
    MOV,
    STORE,
    Case,
    around,
    first,
    having,
    near_miss,
    swap,
    xz,
)
from tests.support.traces import POST_EXIT_WARP, VALID, VALID_WARP, kernel, one_warp

CASES = [
    Case(
        "post-exit",
        "one lane stays active",
        first(one_warp(POST_EXIT_WARP)),
        cause="lines-after-exit",
        at="0010 ffffffff 0 EXIT",
        count=1,
        after={K1: swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")},
    ),
    Case(
        "post-exit", "it counts warps", first(kernel([[POST_EXIT_WARP, VALID_WARP]] * 3)), count=3
    ),
    Case(
        "post-exit",
        "every lane stays active",
        having("0010 ffffffff 0 EXIT 0 0", ADD, STORE),
        after={K1: around("0010 00000000 0 EXIT 0 0", ADD, STORE)},
        left=(IDLE_EXIT,),
    ),
    Case(
        "post-exit",
        "a lane exits twice",
        having("0010 0000ffff 0 EXIT 0 0", ADD),
        cause="second-exit",
        after={K1: around("0010 00000000 0 EXIT 0 0", ADD)},
        left=(IDLE_EXIT,),
    ),
    Case(
        "post-exit",
        "idle lines at the end",
        first(one_warp([*VALID_WARP, *["0050 00000000 0 NOP 0 0"] * 3])),
        after={K1: VALID},
    ),
    Case(
        "post-exit",
        "a lane never exits again",
        first(one_warp(POST_EXIT_WARP[:-1])),
        fix="--salvage",
        after={K1: swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")},
    ),
    Case(
        "post-exit",
        "only the second warp needs a new EXIT",
        first(kernel([[POST_EXIT_WARP, POST_EXIT_WARP[:-1]]])),
        fix="--salvage",
        count=2,
    ),
    Case(
        "post-exit",
        "the lines are dropped",
        first(one_warp(POST_EXIT_WARP)),
        repair="--drop-after-exit",
        after={K1: one_warp(POST_EXIT_WARP[:2])},
    ),
    Case(
        "post-exit",
        "dropped lanes take their addresses along",
        first(
            one_warp(
                [
                    MOV,
                    "0010 00000005 0 EXIT 0 0",
                    "0020 0000000f 0 STG.E 2 R6 R3 4 1 0x7f0000002000 4",
                    "0030 0000000b 0 STG.E 2 R6 R3 4 2 0x7f0000002000 8 32",
                    "0040 00000003 0 STG.E 2 R6 R3 4 0 0x00007f0000002000 0x00007f0000003000",
                    "0050 00000001 0 STG.E 2 R6 R3 4 2 0x7f0000002000",
                    "0060 ffffffff 0 EXIT 0 0",
                ],
                layout="5",
            )
        ),
        repair="--drop-after-exit",
        after={
            K1: one_warp(
                [
                    MOV,
                    "0010 00000005 0 EXIT 0 0",
                    "0020 0000000a 0 STG.E 2 R6 R3 4 2 0x7f0000002004 8",
                    "0030 0000000a 0 STG.E 2 R6 R3 4 2 0x7f0000002008 32",
                    "0040 00000002 0 STG.E 2 R6 R3 4 0 0x00007f0000003000",
                    "0050 00000000 0 STG.E 2 R6 R3 4 1 0x0 0",
                    "0060 fffffffa 0 EXIT 0 0",
                ],
                layout="5",
            )
        },
    ),
    Case(
        "post-exit",
        "xz stays xz",
        first(xz(one_warp(POST_EXIT_WARP)), K1 + ".xz"),
        after={K1 + ".xz": swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")},
    ),
    Case(
        "post-exit",
        "a lane merely appears again",
        first(one_warp([MOV, "0010 00000001 0 EXIT 0 0", ADD, "0030 fffffffe 0 EXIT 0 0"])),
        "warning",
        "lane-after-exit",
        fix=None,
    ),
    Case(
        "post-exit",
        "harmless from dev25",
        first(one_warp(POST_EXIT_WARP)),
        "note",
        sim="dev25",
        fix=None,
    ),
    Case(
        "post-exit",
        "the warp then ends at a barrier",
        first(kernel([[[MOV, EXIT, BARRIER], [MOV, LOAD, ADD, EXIT]]])),
        cause="barrier-after-exit",
        sim="dev25",
        fix="--sim dev25 --salvage",
        left=(IDLE_EXIT,),
    ),
    near_miss(
        "post-exit",
        "lanes leave in turn",
        first(one_warp([MOV, "0010 fffffffe 0 EXIT 0 0", *POST_EXIT_WARP[2:]])),
    ),
]
