"""`check` says no less about a selection than about its source."""

import pytest

from tests.support.traces import VALID_WARP, folder, kernel
from tracefix import api

ROW = "kernel-1.trace, _Z6vecAddPdS_S_i, 2, 1, 1, 2, 32, 1, 1, 32, {0},{0}\n"
FILTERS = [{"kernels": "1"}, {"unique": True}, {"blocks": 1}]


def traced(path, warp):
    (folder(path, kernel([[warp]] * 2)) / "stats.csv").write_text(ROW.format(2 * len(warp)))
    return path


@pytest.mark.parametrize("filters", [*FILTERS, {"reproduce": "missing-exit"}], ids=str)
@pytest.mark.parametrize("sim", ["dev25", "1.3"])
def test_a_window_of_a_traced_kernel_stays_an_error(tmp_path, filters, sim):
    api.select(traced(tmp_path / "in", VALID_WARP[:-1]), tmp_path / "out", sim=sim, **filters)
    findings = api.check(tmp_path / "out", sim=sim).findings
    assert [each.rule for each in findings if each.severity == "error"] == ["missing-exit"]


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_a_valid_selection_has_no_statistics_file(tmp_path, filters):
    api.select(traced(tmp_path / "in", VALID_WARP), tmp_path / "out", **filters)
    assert not (tmp_path / "out" / "stats.csv").exists()
    findings = api.check(tmp_path / "out").findings
    assert [each.rule for each in findings] == ["modified-kernel"] * ("blocks" in filters)


def test_the_note_on_fewer_blocks_survives_a_conversion(tmp_path):
    api.select(traced(tmp_path / "in", VALID_WARP), tmp_path / "out", blocks=1)
    api.convert(tmp_path / "out", tmp_path / "xz", to="xz")
    (note,) = api.check(tmp_path / "xz").findings
    assert note.severity == "note"
    assert "kept 1 of the 2 thread blocks of kernel-1.traceg.xz" in note.message


def test_another_programs_weights_are_ignored(tmp_path):
    (folder(tmp_path, kernel()) / "weights.csv").write_text("layer,weight\n1,0.5\n")
    assert not api.check(tmp_path).findings
