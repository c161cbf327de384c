"""Cases for the `cuda-graph` rule."""

from tests.support.cases import (
    BOTH,
    EXIT,
    K1,
    K2,
    LIST,
    MOV,
    UNLISTED,
    Case,
    dropped,
    first,
    near_miss,
)
from tests.support.traces import VALID, VALID_WARP, header, kernel, one_warp, raw_kernel

K3 = "kernel-3.traceg"


def rows(*counts):
    """A statistics file with those counts. A row without any has no newline either."""
    launch = "_Z6vecAddPdS_S_i, 1, 1, 1, 1, 32, 1, 1, 32"
    text = "".join(f"kernel-{n}.trace, {launch}, {count}" for n, count in enumerate(counts, 1))
    return {"stats.csv": text}


CASES = [
    dropped(
        "cuda-graph",
        "two kernels in one warp",
        first(one_warp(VALID_WARP * 2)),
        cause="graph-merged",
        at=MOV,
    ),
    dropped(
        "cuda-graph",
        "parallel branches",
        first(one_warp([line for line in VALID_WARP for _ in range(2)]), **rows("", "15,15\n")),
    ),
    dropped(
        "cuda-graph",
        "a raw file",
        first(raw_kernel([[VALID_WARP * 2]]), "kernel-1.trace", **rows("", "15,15\n")),
        cause="graph-raw",
    ),
    Case(
        "cuda-graph",
        "a graph that was never launched",
        {
            K1: header(),
            K2: header(number=2),
            K3: kernel(number=3),
            LIST: f"{BOTH}{K3}\n",
            **rows("", "", "5,5\n"),
        },
        cause="graph-empty",
        also=("error truncated-kernel", "error truncated-kernel"),
        fix="--drop-broken",
        after={LIST: f"{K3}\n"},
        left=(UNLISTED, UNLISTED),
    ),
    near_miss("cuda-graph", "a graph of one kernel", first(VALID, **rows("", "10,10\n"))),
    near_miss(
        "cuda-graph",
        "a function that is called after an EXIT",
        first(kernel([[[MOV, EXIT, "0000 ffffffff 1 R1 IADD3 1 R1 0", EXIT]]])),
        also=("note post-exit",),
        sim="dev25",
    ),
    near_miss(
        "cuda-graph",
        "one lane repeats the first line after an EXIT",
        first(
            kernel([[[MOV, EXIT, *(line.replace("ffffffff", "00000001") for line in (MOV, EXIT))]]])
        ),
        also=("note post-exit",),
        sim="dev25",
    ),
]
