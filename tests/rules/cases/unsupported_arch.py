"""Cases for the `unsupported-arch` rule."""

from tests.support.cases import K1, Case, around, first, having, near_miss
from tests.support.traces import kernel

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
    Case(
        "unsupported-arch",
        "Hopper's own opcodes on 1.3",
        having("0010 ffffffff 0 ELECT 0 0", binary_version=90),
        sim="1.3",
        fix=None,
    ),
    Case(
        "unsupported-arch",
        "with a stand-in for Hopper's opcode",
        having("0010 ffffffff 0 ELECT 0 0", binary_version=90),
        sim="1.3",
        fix=None,
        repair="--sim 1.3 --relabel 86 --substitute ELECT=NOP",
        after={K1: around("0010 ffffffff 0 NOP 0 0", binary_version=86)},
    ),
    near_miss("unsupported-arch", "Hopper", first(kernel(binary_version=90))),
    near_miss("unsupported-arch", "Ampere on 1.2", first(kernel(binary_version=86)), sim="1.2"),
]
