"""Cases for the `unsafe-name` rule."""

from tests.support.cases import BOTH, Case, first, listed, near_miss
from tests.support.traces import VALID

CASES = [
    Case(
        "unsafe-name",
        "a space in a name",
        first(VALID, "kernel-1 copy.traceg"),
        cause="shell",
        fix=None,
    ),
    Case("unsafe-name", "a space in the folder", listed(BOTH), folder="my traces", fix=None),
    near_miss("unsafe-name", "what a shell leaves alone", listed(BOTH), folder="n=4,k_2+x@1.5"),
]
