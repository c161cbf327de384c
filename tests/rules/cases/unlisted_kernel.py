"""Cases for the `unlisted-kernel` rule."""

from tests.support.cases import BOTH, K1, Case, listed, near, xz
from tests.support.traces import SOUND

CASES = [
    Case("unlisted-kernel", "left out", listed(f"{K1}\n"), "warning", fix=None),
    near(
        "unlisted-kernel",
        "a listed kernel's other container",
        listed(BOTH, **{K1 + ".xz": xz(SOUND)}),
    ),
]
