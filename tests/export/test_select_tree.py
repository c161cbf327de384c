"""`select` on a tree of trace folders."""

import pytest

from tests.support.traces import VALID_WARP, folder, kernel, listed_kernels, raw_kernel, snapshot
from tracefix import api
from tracefix.api import TracefixError

pytestmark = pytest.mark.usefixtures("quick_writes")
FILL, GEMM = kernel(name="fill"), kernel([[VALID_WARP]] * 3, name="gemm")


@pytest.fixture
def tree(tmp_path):
    folder(tmp_path / "tree/a/args/traces", FILL, GEMM, GEMM)
    folder(tmp_path / "tree/b/traces", FILL, FILL)
    return tmp_path / "tree"


@pytest.mark.parametrize("filters", [{"unique": True}, {"sample": True}, {"kernels": "2"}])
def test_each_folder_is_as_if_selected_alone(filters, tree, tmp_path):
    assert api.select(tree, tmp_path / "out", **filters).ok
    for below in ("a/args/traces", "b/traces"):
        api.select(tree / below, tmp_path / "alone" / below, **filters)
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "alone")
    api.undo(tmp_path / "out")
    assert snapshot(tmp_path / "out") == {}


def test_the_sample_covers_the_tree(tree, tmp_path):
    result = api.select(tree, tmp_path / "out", unique=True)
    assert result.sample == api.Sample(5, 3, 5 / 9, 0)
    assert [change.what for change in result.changes] == [
        "kept 2 of 3 launches in a/args/traces",
        "kept 1 of 2 launches in b/traces",
    ]


@pytest.mark.parametrize("filters", [{"name": "gemm"}, {"kernels": "3"}, {"exclude": "fill"}])
def test_a_folder_without_a_match_is_left_out(filters, tree, tmp_path):
    result = api.select(tree, tmp_path / "out", **filters)
    assert result.ok
    assert result.report.notices == [f"{tree}/b/traces has nothing to select"]
    assert listed_kernels(tmp_path / "out/a/args/traces")[-1] == "kernel-3.traceg"
    assert not (tmp_path / "out/b").exists()


@pytest.mark.parametrize("filters", [{"name": ["gemm", "gem_"]}, {"kernels": "1,4"}])
def test_a_filter_must_match_somewhere(filters, tree, tmp_path):
    with pytest.raises(TracefixError, match="matches no kernel in any folder"):
        api.select(tree, tmp_path / "out", **filters)
    assert not (tmp_path / "out").exists()


def test_an_unusable_folder_fails_but_does_not_stop_the_others(tree, tmp_path):
    folder(tree / "raw", raw_kernel(), suffix=".trace")
    (tree / "b/traces/kernelslist_ctx_0x1.g").write_text("kernel-1.traceg\n")
    result = api.select(tree, tmp_path / "out", kernels="1")
    assert [verdict.ok for verdict in result.report.folders] == [True, False, False]
    assert result.report.findings[-1].rule == "not-grouped"
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["a"]
