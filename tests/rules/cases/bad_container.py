"""Cases for the `bad-container` rule."""

import lzma

from tests.support.cases import (
    HOPPER_VALID,
    K1,
    RAW,
    Case,
    dropped,
    first,
    flipped,
    near_miss,
    tracez,
    with_dictionary,
    xz,
)
from tests.support.traces import VALID

CASES = [
    dropped(
        "bad-container", "corrupt xz", first(flipped(xz(VALID), 40), K1 + ".xz"), cause="corrupt-xz"
    ),
    dropped(
        "bad-container",
        "a corrupt frame",
        first(tracez(HOPPER_VALID).replace(b"\x28\xb5\x2f\xfd", b"junk"), "kernel-1.tracez"),
        cause="corrupt-tracez",
        fix="--sim 2.0 --drop-broken",
    ),
    Case(
        "bad-container",
        "its raw file is complete",
        first(flipped(xz(VALID), 40), K1 + ".xz", **{"kernel-1.trace": RAW}),
        after={K1 + ".xz": VALID},
    ),
    dropped(
        "bad-container",
        "the start of a later stream is damaged",
        first(xz(VALID[:600]) + flipped(xz(VALID[600:]), 1), K1 + ".xz"),
    ),
    near_miss("bad-container", "a large dictionary", first(with_dictionary(32), K1 + ".xz")),
    near_miss("bad-container", "the largest dictionary", first(with_dictionary(37), K1 + ".xz")),
    near_miss(
        "bad-container", "legacy .lzma", first(lzma.compress(VALID, lzma.FORMAT_ALONE), K1 + ".xz")
    ),
    near_miss("bad-container", "a .tracez", first(tracez(HOPPER_VALID), "kernel-1.tracez")),
]
