"""Cases for the `line-endings` rule."""

from tests.support.cases import (
    ADD,
    BOM,
    BOTH,
    K1,
    LIST,
    THREE_BLOCKS,
    Case,
    edited,
    first,
    listed,
    near_miss,
    swap,
    xz,
)
from tests.support.traces import MEMCPY, POST_EXIT_WARP, VALID, one_warp


def crlf(text):
    return text.replace(b"\n", b"\r\n")


CASES = [
    Case("line-endings", "CR LF", first(crlf(VALID)), cause="crlf", after={K1: VALID}),
    Case(
        "line-endings",
        "CR LF on one instruction",
        edited(ADD + " \n", ADD + " \r\n"),
        cause="some-crlf",
        after={K1: VALID},
    ),
    Case(
        "line-endings",
        "a byte-order mark",
        first(BOM + VALID),
        cause="marked-kernel",
        after={K1: VALID},
    ),
    Case(
        "line-endings",
        "all that Windows does, in xz",
        first(xz(BOM + crlf(THREE_BLOCKS)[:-2]), K1 + ".xz"),
        after={K1 + ".xz": THREE_BLOCKS},
    ),
    Case(
        "line-endings",
        "no final newline",
        first(VALID[:-1]),
        cause="no-final-newline",
        after={K1: VALID},
    ),
    Case(
        "line-endings",
        "a comment",
        edited(ADD, "# look here\n" + ADD),
        cause="stray-line",
        at="# look",
        after={K1: VALID},
    ),
    Case("line-endings", "a line of blanks", edited(ADD, " \t\n" + ADD), after={K1: VALID}),
    Case(
        "line-endings",
        "CR LF in the list",
        listed(crlf((MEMCPY + BOTH).encode())),
        cause="crlf-list",
        after={LIST: MEMCPY + BOTH},
    ),
    Case(
        "line-endings",
        "a byte-order mark in the list",
        listed(BOM + BOTH.encode()),
        cause="marked-list",
        after={LIST: BOTH},
    ),
    Case(
        "line-endings",
        "among other faults",
        first(
            crlf(
                swap(
                    one_warp([f"7 12 {line}" for line in POST_EXIT_WARP]), "insts = 5", "insts = 9"
                )
            )
        ),
        also=("error bad-instruction", "error post-exit", "error inst-count"),
        after={K1: swap(one_warp(POST_EXIT_WARP), "0010 ffffffff", "0010 fffffffe")},
    ),
    near_miss("line-endings", "an empty line in a warp", edited(ADD, "\n" + ADD)),
    near_miss("line-endings", "a list without a final newline", listed(BOTH[:-1])),
    near_miss("line-endings", "other spacing", edited(ADD + " ", ADD.replace(" ", "  "))),
]
