"""Cases for the `bad-structure` rule."""

from tests.support.cases import THREE_BLOCKS, dropped, edited, first, near_miss
from tests.support.traces import VALID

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
    dropped(
        "bad-structure",
        "no thread block line",
        edited("thread block = 0,0,0\n", ""),
        cause="no-block-id",
    ),
    near_miss("bad-structure", "no empty lines", first(VALID.replace(b"\n\n", b"\n"))),
]
