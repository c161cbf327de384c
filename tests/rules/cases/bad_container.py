"""Cases for the `bad-container` rule."""

from tests.support.cases import (
    HOPPER_SOUND,
    K1,
    RAW,
    Case,
    dropped,
    first,
    flipped,
    near,
    tracez,
    xz,
)
from tests.support.traces import SOUND

CASES = [
    dropped(
        "bad-container", "corrupt xz", first(flipped(xz(SOUND), 40), K1 + ".xz"), cause="corrupt-xz"
    ),
    dropped(
        "bad-container",
        "a corrupt frame",
        first(tracez(HOPPER_SOUND).replace(b"\x28\xb5\x2f\xfd", b"junk"), "kernel-1.tracez"),
        cause="corrupt-tracez",
    ),
    Case(
        "bad-container",
        "its raw file is whole",
        first(flipped(xz(SOUND), 40), K1 + ".xz", **{"kernel-1.trace": RAW}),
        after={K1 + ".xz": SOUND},
    ),
    near("bad-container", "a .tracez", first(tracez(HOPPER_SOUND), "kernel-1.tracez")),
]
