"""Cases for the `unsupported-format` rule."""

from tests.support.cases import (
    ADD,
    ARRIVE,
    BOTH,
    END,
    EXIT,
    HOPPER,
    INITIALISE,
    K1,
    LINEINFO,
    LIST,
    MOV,
    START,
    TRYWAIT,
    Case,
    around,
    first,
    having,
    near_miss,
    numbered,
    tracez,
    xz,
)
from tests.support.traces import VALID, VALID_WARP, kernel, one_warp


def without_clusters(text):
    return b"".join(line for line in text.splitlines(True) if not line.startswith(b"cluster "))


CASES = [
    Case(
        "unsupported-format",
        "xz on 1.2",
        first(xz(VALID), K1 + ".xz"),
        cause="xz",
        sim="1.2",
        fix="--sim 1.2",
        after={K1: VALID, LIST: BOTH},
    ),
    Case(
        "unsupported-format",
        "lineinfo on 1.2",
        first(one_warp(numbered(VALID_WARP), **LINEINFO)),
        cause="lineinfo",
        sim="1.2",
        fix="--sim 1.2",
        after={K1: kernel(layout="5", enable_lineinfo=0)},
    ),
    Case(
        "unsupported-format",
        "cluster lines on 1.3",
        first(kernel(layout="6")),
        cause="cluster-lines",
        sim="1.3",
        at="cluster id",
        fix="--sim 1.3",
        after={K1: without_clusters(kernel(layout="6"))},
    ),
    Case(
        "unsupported-format",
        ".tracez on 1.3",
        first(tracez(kernel(layout="6")), "kernel-1.tracez"),
        cause="tracez",
        sim="1.3",
        fix="--sim 1.3",
        after={K1 + ".xz": without_clusters(kernel(layout="6"))},
    ),
    Case(
        "unsupported-format",
        "all at once on 1.2",
        first(
            tracez(
                one_warp(
                    numbered([MOV, START, "0010 ffffffff 1 R2 MOV 1 UR4 0", END, EXIT]),
                    layout="6",
                    enable_lineinfo=1,
                )
            ),
            "kernel-1.tracez",
        ),
        sim="1.2",
        fix="--sim 1.2",
        after={
            K1: without_clusters(
                one_warp([MOV, "0010 ffffffff 1 R2 MOV 0 0", EXIT], layout="6", enable_lineinfo=0)
            )
        },
    ),
    Case(
        "unsupported-format",
        "replay markers on dev25",
        first(without_clusters(around(START, ADD, END, layout="6"))),
        cause="replay-marker",
        sim="dev25",
        fix="--sim dev25",
        after={K1: without_clusters(around(ADD, layout="6"))},
    ),
    Case(
        "unsupported-format",
        "a UR operand on 1.3",
        first(without_clusters(around("0010 ffffffff 1 R2 IADD3 2 UR4 R1 0", layout="6"))),
        cause="special-register",
        sim="1.3",
        fix="--sim 1.3",
        after={K1: without_clusters(around("0010 ffffffff 1 R2 IADD3 1 R1 0", layout="6"))},
    ),
    Case(
        "unsupported-format",
        "replay markers among lineinfo",
        first(
            one_warp(
                numbered([INITIALISE, ARRIVE, START, TRYWAIT, END, EXIT]),
                enable_lineinfo=1,
                **HOPPER,
            )
        ),
        cause="marker-without-line",
        fix="--sim 2.0",
        after={
            K1: one_warp(
                [INITIALISE, ARRIVE, START, TRYWAIT, END, EXIT], enable_lineinfo=0, **HOPPER
            )
        },
    ),
    Case(
        "unsupported-format",
        "SYNCS without values",
        having("0310 00000001 0 SYNCS.ARRIVE.TRANS64 2 R0 R1 4 2 0x400", **HOPPER),
        cause="no-values",
        fix=None,
    ),
    Case(
        "unsupported-format",
        "GMMA without its commit flag",
        having("0100 ffffffff 1 R24 HGMMA.64x64x16.F32 1 R24 0", layout="5", binary_version=90),
        cause="old-hopper-line",
        sim="2.0",
        fix=None,
    ),
    near_miss(
        "unsupported-format",
        "xz and lineinfo on 1.3",
        first(xz(one_warp(numbered(VALID_WARP), **LINEINFO)), K1 + ".xz"),
        sim="1.3",
    ),
    near_miss("unsupported-format", "immediates on 1.2", first(kernel(layout="5")), sim="1.2"),
]
