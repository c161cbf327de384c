"""Changing masks in batches gives the same bytes and counts as fixing each warp."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import traces
from tests.support.alike_warps import kernels_of_alike_warps
from tests.support.properties import buffer_sizes, scratch
from tracefix import api
from tracefix.rules.kernel.post_exit import PostExit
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
