"""Cases for the `implausible-header` rule."""

from tests.support.cases import K1, Case, first, near_miss
from tests.support.traces import kernel

# The instructions of `kernel` use R1 to R6, and no shared memory.
INFERRED = {"shmem": 0, "nregs": 7}
UNSET = first(kernel(shmem=1117701216, nregs=0, binary_version=0))

CASES = [
    Case(
        "implausible-header",
        "all three values",
        UNSET,
        cause="unset-version",
        at="-shmem",
        sim="1.3",
        fix="--sim 1.3 --infer-header 86",
        repair="--sim 1.3 --infer-header 70",
        after={K1: kernel(**INFERRED)},
    ),
    Case(
        "implausible-header",
        "a small value beside an impossible one is not kept",
        first(kernel(shmem=2315255808, nregs=32)),
        cause="unset-resources",
        at="-shmem",
        fix="--infer-header 70",
        after={K1: kernel(**INFERRED)},
    ),
    Case(
        "implausible-header",
        "values that the user knows",
        UNSET,
        fix="--infer-header 90",
        repair="--set-header shmem=2048 --set-header nregs=40 --set-header binary-version=70",
        after={K1: kernel(shmem=2048, nregs=40)},
    ),
    Case(
        "implausible-header",
        "one known value and two inferred ones",
        first(kernel(nregs=300)),
        at="-nregs",
        fix="--infer-header 70",
        repair="--infer-header 70 --set-header nregs=40",
        after={K1: kernel(shmem=0, nregs=40)},
    ),
    near_miss("implausible-header", "the most registers", first(kernel(nregs=255))),
    near_miss("implausible-header", "fewer registers than are used", first(kernel(nregs=2))),
]
