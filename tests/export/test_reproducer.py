"""The small reproducer that `select` writes for an error."""

import pytest

from tests.support.traces import MEMCPY, POST_EXIT_WARP, VALID_WARP, folder, kernel, rules_of
from tracefix import api


def _among_valid(warp):
    return kernel([[VALID_WARP] * 4] * 20 + [[VALID_WARP, warp, VALID_WARP, VALID_WARP]])


@pytest.mark.parametrize(
    ("rule", "text", "listing"),
    [
        ("post-exit", _among_valid(POST_EXIT_WARP), None),
        ("post-exit", _among_valid([VALID_WARP[0]] * 5000 + POST_EXIT_WARP), None),
        ("missing-exit", _among_valid(VALID_WARP[:-1]), None),
        ("bad-instruction", _among_valid(["0000 fffffffg 0 NOP 0 0", *VALID_WARP]), None),
        ("warp-id", _among_valid(POST_EXIT_WARP).replace(b"warp = 3", b"warp = 4", 1), None),
        ("bad-header", _among_valid(VALID_WARP).replace(b"-nregs", b"-regs"), None),
        (
            "bad-memcpy",
            _among_valid(VALID_WARP),
            MEMCPY * 99 + "MemcpyHtoD,0x10\nkernel-1.traceg\n",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_reproducer_is_small_and_has_that_error_alone(tmp_path, rule, text, listing):
    api.select(folder(tmp_path / "in", text, listing=listing), tmp_path / "out", reproduce=rule)
    assert rules_of(api.check(tmp_path / "out")) == [rule]
    assert sum(path.stat().st_size for path in (tmp_path / "out").glob("kernel*")) < 1600
