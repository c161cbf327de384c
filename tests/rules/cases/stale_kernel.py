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
    near,
    row,
)
from tests.support.traces import (
    COPY,
    POST_EXIT_WARP,
    SOUND,
    SOUND_WARP,
    kernel,
    one_warp,
    raw_kernel,
)
from tests.support.tracing_runs import OTHER_PROCESS

LONGER = [[[MOV, *SOUND_WARP]]]
OTHER_COPY = "MemcpyHtoD,0x00007e0000001000,128\n"

CASES = [
    Case(
        STALE,
        "the raw file has another base address",
        first(SOUND, **{"kernel-1.trace": raw_kernel(**OTHER_PROCESS)}),
        cause="other-run",
        after={K1: kernel(**OTHER_PROCESS), LIST: f"{K1}\n"},
        left=(UNLISTED,),
    ),
    Case(
        STALE,
        "the raw file has more lines",
        first(SOUND, **{"kernel-1.trace": raw_kernel(LONGER)}),
        after={K1: kernel(LONGER)},
    ),
    Case(
        STALE,
        "the raw file has another grid",
        first(SOUND, **{"kernel-1.trace": raw_kernel([[SOUND_WARP]] * 3)}),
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
        first(SOUND, kernelslist="kernel-1.trace\n", **row("5,5\n")),
        after={LIST: f"{K1}\n"},
        left=(UNLISTED,),
    ),
    Case(
        STALE,
        "the raw list has other memcpys",
        listed(COPY + BOTH, kernelslist=f"{OTHER_COPY}kernel-1.trace\nkernel-2.trace\n"),
        at="MemcpyHtoD",
        after={LIST: OTHER_COPY + BOTH},
    ),
    Case(
        STALE,
        "the raw file has other addresses",
        first(SOUND, **{"kernel-1.trace": RAW.replace(b"0x7f000000", b"0x7e000000")}),
        after={K1: SOUND.replace(b"0x7f000000", b"0x7e000000")},
    ),
    Case(
        STALE,
        "the later run died before its first kernel",
        {K1: SOUND, LIST: K1, "kernelslist": COPY, "stats.csv": TITLE},
        fix=None,
    ),
    near(
        STALE,
        "its own raw file was truncated later, and there is no row",
        first(SOUND, **{"kernel-1.trace": RAW[:-70]}),
    ),
    near(STALE, "the raw file is its own", first(SOUND, **{"kernel-1.trace": RAW})),
    near(
        STALE,
        "the lines after an EXIT were dropped",
        first(one_warp(POST_EXIT_WARP[:2]), **{"kernel-1.trace": raw_kernel([[POST_EXIT_WARP]])}),
    ),
    near(
        STALE,
        "it was relabelled",
        first(SOUND, **{"kernel-1.trace": raw_kernel(binary_version=90)}),
    ),
    near(
        STALE,
        "its own raw file was truncated later",
        first(SOUND, **{"kernel-1.trace": RAW[:-70]}, **row("5,5\n")),
    ),
    near(
        STALE, "the raw list was shortened on purpose", first(SOUND, kernelslist="kernel-1.trace\n")
    ),
    near(
        STALE,
        "a memcpy was aligned",
        listed(COPY + BOTH, kernelslist="MemcpyHtoD,0x7f0000001004,8\nkernel-1.trace\n"),
    ),
]
