"""Cases for the `not-grouped` rule."""

from tests.support.cases import BOTH, K1, LIST, RAW, Case, first, near_miss
from tests.support.traces import MEMCPY, VALID, kernel, raw_kernel

RAW_FOLDER = {"kernel-1.trace": RAW, "kernelslist": MEMCPY + "kernel-1.trace\n"}

CASES = [
    Case(
        "not-grouped",
        "as the tracer left it",
        RAW_FOLDER,
        cause="raw",
        after={K1: VALID, LIST: f"{MEMCPY}{K1}\n"},
    ),
    Case(
        "not-grouped",
        "the list names a raw file",
        first(RAW, "kernel-1.trace"),
        after={K1: VALID, LIST: BOTH},
    ),
    Case(
        "not-grouped",
        "the list names the raw file of a grouped kernel",
        first(RAW, "kernel-1.trace", **{K1: VALID}),
        after={LIST: BOTH},
    ),
    Case("not-grouped", "a raw file renamed", first(RAW), after={K1: VALID}),
    Case(
        "not-grouped",
        "the raw lines of layout 6",
        first(raw_kernel(layout="6"), "kernel-1.trace"),
        fix="--sim 2.0",
        after={K1: kernel(layout="6")},
    ),
    near_miss(
        "not-grouped", "raw files were kept", {**RAW_FOLDER, K1: VALID, LIST: f"{MEMCPY}{K1}\n"}
    ),
]
