"""Judging each distinct fact once gives the same findings as judging every occurrence."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import traces
from tests.support.alike_warps import kernels_of_alike_warps
from tests.support.properties import buffer_sizes, scratch
from tracefix import api
from tracefix.checker import engine
from tracefix.rules.kernel.missing_exit import MissingExit
from tracefix.trace import interning
from tracefix.trace.containers import stream


def one_by_one(batches):
    return ((warp, 1) for warp in interning.each_warp(batches))


@settings(max_examples=60)
@given(kernels_of_alike_warps(), buffer_sizes, st.sampled_from([1, 4096]))
def test_interned_warps_give_the_same_findings(text, chunk, max_signatures):
    with scratch() as folder, patch.object(stream, "CHUNK", chunk):
        traces.folder(folder, text)
        with patch.object(engine, "interned", one_by_one):
            plain = api.check(folder, jobs=1).findings
        with patch.object(interning, "MAX_SIGNATURES", max_signatures):
            assert api.check(folder, jobs=1).findings == plain


def test_a_fault_in_many_warps_is_judged_once(tmp_path):
    traces.folder(tmp_path, traces.kernel([[traces.VALID_WARP[:-1]] * 4] * 50))
    with patch.object(interning, "decode_warp", wraps=interning.decode_warp) as decode:
        (finding,) = api.check(tmp_path, jobs=1).findings
    assert (finding.rule, finding.count, decode.call_count) == (MissingExit.name, 200, 1)
