"""Cases for the `no-release` rule."""

from tests.support.cases import BOTH, K1, K2, LIST, Case, around, near_miss
from tests.support.traces import kernel

ONLY_ON_2_0 = kernel(layout="5", binary_version=90)
NOT_ON_2_0 = around("0010 ffffffff 0 BAR.SYNC 0 0 128 ", layout="5", number=2)

CASES = [
    Case(
        "no-release",
        "each kernel needs another release",
        {K1: ONLY_ON_2_0, K2: NOT_ON_2_0, LIST: BOTH},
        also=("warning barrier-id",),
        fix="--sim dev25 --relabel 90=86",
    ),
    near_miss("no-release", "one release is left", {K1: ONLY_ON_2_0, LIST: f"{K1}\n"}),
]
