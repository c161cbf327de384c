"""Cases for the `stale-kernel` rule."""

from tests.support.cases import (
    BOTH,
    K1,
    LIST,
    MOV,
    RAW,
    STALE,
    THREE_BLOCKS,
    TITLE,
    UNLISTED,
    Case,
    first,
    listed,
    near_miss,
    row,
)
from tests.support.traces import (
    MEMCPY,
    POST_EXIT_WARP,
    VALID,
    VALID_WARP,
    kernel,
    one_warp,
    raw_kernel,
)
from tests.support.tracing_runs import OTHER_PROCESS

LONGER = [[[MOV, *VALID_WARP]]]
OTHER_MEMCPY = "MemcpyHtoD,0x00007e0000001000,128\n"

CASES = [
    Case(
        STALE,
        "the raw file has another base address",
        first(VALID, **{"kernel-1.trace": raw_kernel(**OTHER_PROCESS)}),
        cause="other-run",
        after={K1: kernel(**OTHER_PROCESS), LIST: f"{K1}\n"},
        left=(UNLISTED,),
    ),
    Case(
        STALE,
        "the raw file has more lines",
        first(VALID, **{"kernel-1.trace": raw_kernel(LONGER)}),
        after={K1: kernel(LONGER)},
    ),
    Case(
        STALE,
        "the raw file has another grid",
        first(VALID, **{"kernel-1.trace": raw_kernel([[VALID_WARP]] * 3)}),
        after={K1: THREE_BLOCKS},
    ),
    Case(
        STALE,
        "the row names another kernel",
        first(kernel(name="_Z5otherv"), **row("5,5\n")),
        fix=None,
    ),
    Case(
        STALE,
        "the later run has fewer kernels",
        first(VALID, kernelslist="kernel-1.trace\n", **row("5,5\n")),
        after={LIST: f"{K1}\n"},
        left=(UNLISTED,),
    ),
    Case(
        STALE,
        "the raw list has other memcpys",
        listed(MEMCPY + BOTH, kernelslist=f"{OTHER_MEMCPY}kernel-1.trace\nkernel-2.trace\n"),
        at="MemcpyHtoD",
        after={LIST: OTHER_MEMCPY + BOTH},
    ),
    Case(
        STALE,
        "the raw file has other addresses",
        first(VALID, **{"kernel-1.trace": RAW.replace(b"0x7f000000", b"0x7e000000")}),
        after={K1: VALID.replace(b"0x7f000000", b"0x7e000000")},
    ),
    Case(
        STALE,
        "the later run died before its first kernel",
        {K1: VALID, LIST: K1, "kernelslist": MEMCPY, "stats.csv": TITLE},
        fix=None,
    ),
    near_miss(
        STALE,
        "its own raw file was truncated later, and there is no row",
        first(VALID, **{"kernel-1.trace": RAW[:-70]}),
    ),
    near_miss(STALE, "the raw file is its own", first(VALID, **{"kernel-1.trace": RAW})),
    near_miss(
        STALE,
        "the lines after an EXIT were dropped",
        first(one_warp(POST_EXIT_WARP[:2]), **{"kernel-1.trace": raw_kernel([[POST_EXIT_WARP]])}),
    ),
    near_miss(
        STALE,
        "it was relabelled",
        first(VALID, **{"kernel-1.trace": raw_kernel(binary_version=90)}),
    ),
    near_miss(
        STALE,
        "its own raw file was truncated later",
        first(VALID, **{"kernel-1.trace": RAW[:-70]}, **row("5,5\n")),
    ),
    near_miss(
        STALE, "the raw list was shortened on purpose", first(VALID, kernelslist="kernel-1.trace\n")
    ),
    near_miss(
        STALE,
        "a memcpy was aligned",
        listed(MEMCPY + BOTH, kernelslist="MemcpyHtoD,0x7f0000001004,8\nkernel-1.trace\n"),
    ),
]
