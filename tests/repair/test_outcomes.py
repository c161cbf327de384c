"""What a repair changes, what it refuses to change, and what it reports."""

import pytest

from tests.support import traces
from tests.support.cases import ADD, AMPERE, ASYNC_COPY, K1, SHARED_HALF, around
from tests.support.traces import FAULTY, POST_EXIT_WARP, VALID, VALID_WARP, folder, kernel, text_of
from tracefix import api


@pytest.mark.parametrize("edited", [False, True])
def test_a_new_suffix_does_not_replace_an_edited_file(tmp_path, edited):
    folder(tmp_path, FAULTY, suffix=".traceg.xz")
    theirs = FAULTY.replace(b"R1 MOV", b"R9 MOV") if edited else FAULTY
    (tmp_path / "kernel-1.traceg").write_bytes(theirs)
    result = api.repair(tmp_path, sim="1.2", backup=False)
    assert result.ok != edited and ((tmp_path / "kernel-1.traceg").read_bytes() == theirs) == edited
    assert any("other content" in notice for notice in result.report.notices) == edited


def test_repair_says_where_it_did_less_than_was_expected(tmp_path):
    api.repair(folder(tmp_path, kernel(), kernel()[:-60]))
    notices = api.repair(tmp_path, salvage=True, substitute={"F2FP": "F2F"}).report.notices
    assert "undo that first" in notices[0] and "F2FP=F2F changed no line" in notices[1]


def test_relabelling_is_refused_for_an_opcode_that_the_table_lacks(tmp_path):
    path = folder(
        tmp_path, kernel([[["0000 ffffffff 0 ELECT 0 0", *VALID_WARP]]], binary_version=90)
    )
    result = api.repair(path, relabel=86, sim="1.3")
    assert not result.written
    assert "lacks ELECT" in result.report.notices[0]


def test_a_lossy_repair_says_what_it_cost(tmp_path):
    path = folder(tmp_path, kernel([[POST_EXIT_WARP] * 2]))
    (change,) = api.repair(path, drop_after_exit=True).changes
    assert (change.count, change.removed, change.stores) == (2, 6, 2)
    assert change.accuracy


def test_insts_is_recounted_after_more_edits_than_are_held(tmp_path):
    path = folder(tmp_path, around(*[SHARED_HALF, ASYNC_COPY, ADD] * 5000, **AMPERE))
    assert api.repair(path, sim="1.3").ok
    assert text_of(path / K1) == around(*[ASYNC_COPY, ADD] * 5000, **AMPERE)


@pytest.fixture
def path(tmp_path):
    return traces.folder(tmp_path / "traces", FAULTY, VALID)


def test_drop_broken_never_empties_a_list(path):
    (path / "kernelslist.g").write_text("kernel-9.traceg\n")
    result = api.repair(path, drop_broken=True)
    assert (result.ok, result.written) == (False, [])


def test_a_kernel_that_salvage_cannot_repair_is_not_grouped_twice(tmp_path):
    raw = traces.raw_kernel([[["0000 ffffffff 9 MOV", "0010 ffffffff 9 MOV"]]])[:-3]
    path = traces.folder(tmp_path, raw, suffix=".trace")
    api.repair(path, salvage=True)
    assert api.repair(path, salvage=True).written == []
