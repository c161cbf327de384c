"""Cases for the `empty-list` rule."""

from tests.support.cases import BOTH, K1, LIST, Case, listed, near_miss
from tests.support.traces import MEMCPY, VALID

CASES = [
    Case("empty-list", "the kernels are there", listed(""), cause="no-kernels", after={LIST: BOTH}),
    Case("empty-list", "memcpys only", {LIST: MEMCPY}, cause="only-copies", fix=None),
    near_miss("empty-list", "one kernel, twice", {K1: VALID, LIST: f"\n{K1}\n\n{K1}\n"}),
]
