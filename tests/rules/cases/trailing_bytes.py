"""Cases for the `trailing-bytes` rule."""

import lzma

from tests.support.cases import K1, Case, first, near_miss, xz
from tests.support.traces import VALID

NAME = K1 + ".xz"
TWO_STREAMS = xz(VALID[:600]) + bytes(8) + xz(VALID[600:])

CASES = [
    *(
        Case("trailing-bytes", what, first(data, NAME), "warning", after={NAME: VALID})
        for what, data in {
            "a newline": xz(VALID) + b"\n",
            "three zeros": xz(VALID) + bytes(3),
            "a log after two streams": TWO_STREAMS + b"job finished\n" * 1000,
            "after legacy .lzma": lzma.compress(VALID, lzma.FORMAT_ALONE) + b"\n",
        }.items()
    ),
    near_miss("trailing-bytes", "valid padding", first(TWO_STREAMS + bytes(4), NAME)),
]
