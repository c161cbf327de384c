"""Cases for the `unlisted-kernel` rule."""

from tests.support.cases import BOTH, K1, Case, listed, near_miss, xz
from tests.support.traces import VALID

CASES = [
    Case("unlisted-kernel", "left out", listed(f"{K1}\n"), "warning", fix=None),
    near_miss(
        "unlisted-kernel",
        "a listed kernel's other container",
        listed(BOTH, **{K1 + ".xz": xz(VALID)}),
    ),
]
