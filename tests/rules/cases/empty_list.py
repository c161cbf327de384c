"""Cases for the `empty-list` rule."""

from tests.support.cases import BOTH, K1, LIST, Case, listed, near
from tests.support.traces import COPY, SOUND

CASES = [
    Case("empty-list", "the kernels are there", listed(""), cause="no-kernels", after={LIST: BOTH}),
    Case("empty-list", "copies only", {LIST: COPY}, cause="only-copies", fix=None),
    near("empty-list", "one kernel, twice", {K1: SOUND, LIST: f"\n{K1}\n\n{K1}\n"}),
]
