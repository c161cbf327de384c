"""Cases for the `bad-structure` rule."""

from tests.support.cases import K1, THREE_BLOCKS, TWO_WARPS, Case, dropped, edited, first, near_miss
from tests.support.strategies import respelled
from tests.support.traces import VALID, VALID_WARP, kernel

CASES = [
    dropped(
        "bad-structure",
        "no #BEGIN_TB",
        edited("#BEGIN_TB\n\nthread block = 1", "thread block = 1", THREE_BLOCKS),
        cause="outside-block",
    ),
    dropped("bad-structure", "a misspelt marker", edited("#END_TB", "#END_BT", THREE_BLOCKS)),
    dropped(
        "bad-structure", "no #END_TB", edited("#END_TB\n", "", THREE_BLOCKS), cause="nested-block"
    ),
    dropped("bad-structure", "no insts line", edited("insts = 5\n", "")),
    Case(
        "bad-structure",
        "no thread block line",
        edited("thread block = 0,0,0\n", ""),
        severity="note",
        fix=None,
    ),
    Case(
        "bad-structure",
        "an exact copy of a warp",
        edited("warp = 1", "warp = 0", kernel([[VALID_WARP] * 2], threads=32)),
        severity="warning",
        after={K1: VALID},
    ),
    near_miss(
        "bad-structure",
        "the thread block line after the first warp line",
        edited("thread block = 0,0,0\n\nwarp = 0\n", "warp = 0\nthread block = 0,0,0\n"),
    ),
    dropped(
        "bad-structure",
        "no newline after insts",
        edited("insts = 5\n", "insts = 5 "),
        cause="bad-marker",
    ),
    *(
        Case(
            "bad-structure",
            f"{line} twice",
            edited(f"{line}\n", f"{line}\n{line}\n", THREE_BLOCKS),
            cause="doubled-delimiter",
            at=line,
            count=1,
            after={K1: THREE_BLOCKS},
        )
        for line in ("#BEGIN_TB", "#END_TB")
    ),
    *(
        Case(
            "bad-structure",
            f"an indented {key} line",
            edited(f"{key} = {value}", f"  {key} = {value}", TWO_WARPS),
            cause="indented-marker",
            after={K1: TWO_WARPS},
        )
        for key, value in (("warp", 1), ("insts", 5))
    ),
    *(
        Case(
            "bad-structure",
            name,
            first(respelled(TWO_WARPS, name)),
            severity="note",
            fix=None,
            repair="",
            after={K1: TWO_WARPS},
        )
        for name in ("doubled markers", "doubled pairs of markers", "text after the last block")
    ),
    near_miss("bad-structure", "an indent that changes nothing", edited("warp = 0", " warp = 0")),
    near_miss("bad-structure", "no empty lines", first(VALID.replace(b"\n\n", b"\n"))),
]
