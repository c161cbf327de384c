"""Cases for the `missing-exit` rule."""

from tests.support.cases import (
    BARRIER,
    EIGHT_LANES,
    EXIT,
    K1,
    MOV,
    STORE,
    Case,
    dropped,
    first,
    near_miss,
    row,
)
from tests.support.traces import VALID, VALID_WARP, kernel, one_warp

NO_EXIT = one_warp(VALID_WARP[:-1])

CASES = [
    Case(
        "missing-exit",
        "the last line is gone",
        first(NO_EXIT),
        cause="generated",
        at=STORE,
        fix="--salvage",
        after={K1: VALID},
    ),
    Case(
        "missing-exit",
        "a generated kernel, on dev25",
        first(kernel([[VALID_WARP[:-1]] * 2] * 2)),
        "warning",
        "generated",
        count=4,
        sim="dev25",
        fix=None,
    ),
    *(
        Case(
            "missing-exit", what, files, cause=cause, sim=sim, fix=f"--sim {sim} --salvage", **more
        )
        for what, files, cause, sim, more in [
            ("a generated kernel, on 1.3", first(NO_EXIT), "generated", "1.3", {}),
            (
                "the tracer names it",
                first(NO_EXIT, **row("4,4\n")),
                "no-exit",
                "dev25",
                {"left": ("warning stats-mismatch",)},
            ),
            (
                "a later warp has an EXIT",
                first(kernel([[VALID_WARP[:-1], [MOV, EXIT]]])),
                "no-exit",
                "dev25",
                {},
            ),
        ]
    ),
    Case(
        "missing-exit",
        "some lanes are left",
        first(one_warp([MOV, "0010 0000ffff 0 EXIT 0 0"])),
        fix="--salvage",
        after={K1: one_warp([MOV, "0010 0000ffff 0 EXIT 0 0", "0020 ffff0000 0 EXIT 0 0"])},
    ),
    Case(
        "missing-exit",
        "a partial warp",
        first(one_warp(EIGHT_LANES[:-1], threads=8)),
        fix="--salvage",
        after={K1: one_warp(EIGHT_LANES, threads=8)},
    ),
    Case(
        "missing-exit",
        "it ends at a barrier",
        first(kernel([[[MOV, BARRIER], [MOV, BARRIER, EXIT]]])),
        cause="ends-too-soon",
        fix="--salvage",
    ),
    Case(
        "missing-exit", "one line", first(one_warp([MOV])), cause="ends-too-soon", fix="--salvage"
    ),
    Case(
        "missing-exit",
        "an empty warp",
        first(kernel([[VALID_WARP, []]])),
        cause="empty-warp",
        at="warp = 1",
        fix="--salvage",
        after={K1: kernel([[VALID_WARP, ["0000 00000000 0 NOP 0 0", "0010" + EXIT[4:]]]])},
    ),
    Case(
        "missing-exit",
        "a window, with all that the tracer counted",
        first(one_warp(VALID_WARP[:2]), **row("5,2\n")),
        fix="--salvage",
        left=("warning stats-mismatch",),
    ),
    *(
        Case(
            "missing-exit",
            f"the EXIT is written in layout {layout}",
            first(one_warp(VALID_WARP[:-1], layout=layout), **row("4,4\n")),
            fix="--sim 2.0 --salvage" if layout in ("5-hopper", "6") else "--salvage",
            after={K1: kernel(layout=layout)},
            left=("warning stats-mismatch",),
        )
        for layout in ("1.2", "4", "5", "5-hopper", "6")
    ),
    dropped(
        "missing-exit", "no warp has a line", first(one_warp([])), fix="--drop-broken --salvage"
    ),
    near_miss("missing-exit", "a partial warp exits", first(one_warp(EIGHT_LANES, threads=8))),
    near_miss(
        "missing-exit",
        "unequal numbers of barriers",
        first(kernel([[[MOV, BARRIER, BARRIER, EXIT], [MOV, BARRIER, EXIT]]])),
    ),
]
