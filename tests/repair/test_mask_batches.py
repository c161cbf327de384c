"""Changing masks in batches gives the same bytes and counts as fixing each warp."""

from array import array
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import traces
from tests.support.alike_warps import kernels_of_alike_warps
from tests.support.properties import buffer_sizes, scratch
from tracefix import api
from tracefix.errors import TracefixError
from tracefix.rules.kernel.post_exit import PostExit
from tracefix.trace import _scanner
from tracefix.trace.containers import stream


def repaired(text, suffix=".traceg", **flags):
    with scratch() as folder:
        traces.folder(folder, text, suffix=suffix)
        changes = api.repair(folder, jobs=1, **flags).changes
        return [(change.rule, change.template, change.count) for change in changes], (
            folder / f"kernel-1{suffix}"
        ).read_bytes()


@settings(max_examples=40)
@given(kernels_of_alike_warps(), buffer_sizes, st.data())
def test_batches_write_the_same_bytes(text, chunk, data):
    suffix = data.draw(st.sampled_from([".traceg", ".traceg.xz"]))
    flags = data.draw(st.sampled_from([{}, {}, {"salvage": True}, {"drop_after_exit": True}]))
    with patch.object(PostExit, "new_exit_masks", return_value=None):
        plain = repaired(text, suffix, **flags)
    with patch.object(stream, "CHUNK", chunk):
        assert repaired(text, suffix, **flags) == plain


def test_alike_warps_are_not_fixed_one_by_one():
    text = traces.kernel([[traces.POST_EXIT_WARP] * 4] * 50)
    with patch.object(PostExit, "fix_warp", side_effect=AssertionError):
        [(_, _, count)], written = repaired(text)
    assert count == 200
    assert written == text.replace(b"0010 ffffffff 0 EXIT", b"0010 fffffffe 0 EXIT")


def test_an_exit_that_the_summary_leaves_out_is_still_narrowed():
    start, last = traces.POST_EXIT_WARP[:2], "0050 00000001 0 EXIT 0 0"
    # The two have the same signature, since the middle EXIT is no lane's first or last.
    warps = [[*start, f"0040 00000001 0 {opcode} 0 0", last] for opcode in ("NOP", "EXIT")]
    text = traces.kernel([warps])
    expected = text.replace(b"ffffffff 0 EXIT", b"fffffffe 0 EXIT")
    assert repaired(text)[1] == expected.replace(b"0040 00000001 0 EXIT", b"0040 00000000 0 EXIT")


def test_a_kernel_that_is_cut_short_meanwhile_is_left_alone(tmp_path, monkeypatch):
    kernel = traces.folder(tmp_path, traces.FAULTY) / "kernel-1.traceg"
    new_exit_masks, half = PostExit.new_exit_masks, traces.FAULTY[: len(traces.FAULTY) // 2]

    def cutting(*arguments):
        kernel.write_bytes(half)
        return new_exit_masks(*arguments)

    monkeypatch.setattr(PostExit, "new_exit_masks", cutting)
    with pytest.raises(TracefixError, match="changed while it was being read"):
        api.repair(tmp_path, jobs=1)
    assert kernel.read_bytes() == half


def with_masks(lines, with_mask=lambda line, mask: line * mask):
    return _scanner.with_masks(b"abcdef", 100, array("Q", lines).tobytes(), with_mask)


def test_a_line_may_change_its_length():
    assert with_masks([100, 101, 3, 101, 103, 0, 104, 105, 2]) == b"aaadeef"
    assert with_masks([]) == b"abcdef"


@pytest.mark.parametrize(
    "lines", [[99, 101, 1], [105, 107, 1], [103, 102, 1], [101, 103, 1, 102, 104, 1], [0, 0, 1]]
)
def test_lines_must_be_in_order_and_inside_the_text(lines):
    with pytest.raises(RuntimeError, match="out of order, or outside"):
        with_masks(lines)


def test_a_new_line_must_be_bytes():
    with pytest.raises(TypeError):
        with_masks([100, 101, 1], lambda *_: "text")
