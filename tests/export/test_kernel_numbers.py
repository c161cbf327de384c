"""Which launch a number stands for, and which folder a path does."""

import pytest

from tests.support.traces import POST_EXIT_WARP, folder, kernel, one_warp, rules_of
from tracefix import api


@pytest.mark.parametrize("number", [0, 1])
def test_a_kernel_may_be_numbered_zero(number, tmp_path):
    path = folder(tmp_path / "all", kernel(), listing="kernel-0.traceg\nkernel-1.traceg\n")
    (path / "kernel-0.traceg").write_bytes(kernel(number=0))
    api.select(path, tmp_path / "one", kernels=str(number))
    assert (tmp_path / "one/kernelslist.g").read_text() == f"kernel-{number}.traceg\n"


def test_a_reproducer_from_a_tree_with_one_folder(tmp_path):
    folder(tmp_path / "run/traces", kernel(), one_warp(POST_EXIT_WARP))
    api.select(tmp_path / "run", tmp_path / "small", reproduce="post-exit")
    assert rules_of(api.check(tmp_path / "small")) == ["post-exit"]
