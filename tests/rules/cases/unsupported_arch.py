"""Cases for the `unsupported-arch` rule."""

from tests.support.cases import K1, Case, around, dropped, first, having, near_miss
from tests.support.traces import kernel

WARPGROUP = "0010 ffffffff 0 WARPGROUP.ARRIVE 0 0"

CASES = [
    Case(
        "unsupported-arch",
        "Ada",
        first(kernel(binary_version=89)),
        cause="binary-version",
        at="-binary",
        fix="--relabel 89=86",
        after={K1: kernel(binary_version=86)},
    ),
    Case(
        "unsupported-arch",
        "Hopper on 1.3",
        first(kernel(binary_version=90)),
        sim="1.3",
        fix="--sim 1.3 --relabel 90=86",
        repair="--sim 1.3 --relabel 86",
        after={K1: kernel(binary_version=86)},
    ),
    dropped(
        "unsupported-arch",
        "Hopper's own opcodes on 1.3",
        having(WARPGROUP, binary_version=90),
        also=("error unknown-opcode",),
        sim="1.3",
        fix="--sim 1.3 --drop-broken",
    ),
    Case(
        "unsupported-arch",
        "with an opcode that has a usual substitute",
        having("0010 ffffffff 1 R2 VIADD 1 R1 0", binary_version=90),
        also=("error unknown-opcode",),
        sim="1.3",
        fix="--sim 1.3 --relabel 90=86 --substitute VIADD=IADD",
        after={K1: around("0010 ffffffff 1 R2 IADD 1 R1 0", binary_version=86)},
    ),
    Case(
        "unsupported-arch",
        "with the user's own substitute",
        having(WARPGROUP, binary_version=90),
        also=("error unknown-opcode",),
        sim="1.3",
        fix="--sim 1.3 --drop-broken",
        repair="--sim 1.3 --relabel 90=86 --substitute WARPGROUP.ARRIVE=NOP",
        after={K1: around("0010 ffffffff 0 NOP 0 0", binary_version=86)},
    ),
    near_miss("unsupported-arch", "Hopper", first(kernel(binary_version=90))),
    near_miss("unsupported-arch", "Ampere on 1.2", first(kernel(binary_version=86)), sim="1.2"),
]
