"""Cases for the `implausible-header` rule."""

from tests.support.cases import Case, first, near_miss
from tests.support.traces import kernel

CASES = [
    Case(
        "implausible-header",
        "registers",
        first(kernel(nregs=300)),
        "warning",
        at="-nregs",
        fix=None,
    ),
    near_miss("implausible-header", "the most registers", first(kernel(nregs=255))),
]
