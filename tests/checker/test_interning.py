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


def test_launches_share_findings_only_if_their_counts_and_places_agree(tmp_path):
    idle_exit = "0008 00000000 0 EXIT 0 0"
    first, *rest = traces.VALID_WARP
    once, twice = [first, idle_exit, *rest], [first, idle_exit, idle_exit, *rest]
    later = [first, first, idle_exit, *rest]
    traces.folder(tmp_path, *map(traces.one_warp, [once, twice, once, later, twice]))
    findings = api.check(tmp_path, jobs=1).findings
    assert [(each.file, each.count, each.line - findings[0].line) for each in findings] == [
        ("kernel-1.traceg", 1, 0),
        ("kernel-2.traceg", 2, 0),
        ("kernel-3.traceg", 1, 0),
        ("kernel-4.traceg", 1, 1),
        ("kernel-5.traceg", 2, 0),
    ]


def test_a_cuda_graph_is_found_even_if_no_warps_are_remembered(tmp_path):
    # None are remembered if they are many, or if the file was scanned in parts.
    one_kernel = traces.POST_EXIT_WARP[:2]
    # The second warp has no EXIT, so the kernel has no more EXITs than threads.
    path = traces.folder(tmp_path, traces.kernel([[one_kernel * 2, one_kernel[:1]]]))
    remembered = api.check(path, jobs=1)
    assert "cuda-graph" in traces.rules_of(remembered)
    with patch("tracefix.trace.kernel._MAX_REMEMBERED_WARPS", 0):
        assert api.check(path, jobs=1).findings == remembered.findings
