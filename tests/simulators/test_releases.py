"""The table of releases."""

import pytest

from tests.support.traces import POST_EXIT_WARP, folder, kernel, one_warp, rules_of
from tracefix import api
from tracefix.simulators.releases import RELEASES, before, between, not_reading, since


def test_ranges_of_releases():
    assert before("dev25") == ("1.2", "1.3")
    assert between("1.3", before="2.0") == ("1.3", "dev25")
    assert before("2.0") + since("2.0") == tuple(RELEASES)
    assert not_reading("xz") == ("1.2",)


@pytest.mark.parametrize(
    ("text", "rule"),
    [(kernel()[:-40], "truncated-kernel"), (one_warp(POST_EXIT_WARP), "post-exit")],
    ids=["truncated", "post-exit"],
)
def test_a_release_that_a_cause_does_not_cover_fails_closed(text, rule, tmp_path, monkeypatch):
    monkeypatch.setitem(RELEASES, "uncovered", RELEASES["2.0"]._replace(name="uncovered"))
    report = api.check(folder(tmp_path, text), sim="uncovered")
    assert rules_of(report) == [rule]
    assert report.findings[0].simulator == "uncovered: not known, so it is assumed to fail"


def test_a_release_without_an_opcode_column_knows_no_opcode():
    assert RELEASES["2.0"].knows("FADD", 70)
    assert not RELEASES["2.0"]._replace(opcode_column="absent").knows("FADD", 70)
