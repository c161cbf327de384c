"""Cases for the `bad-container` rule."""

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
    near_miss("bad-container", "a .tracez", first(tracez(HOPPER_VALID), "kernel-1.tracez")),
]
