"""One kernel's finding is never reused for another."""

from tests.rules.cases import CASES
from tests.support.traces import folder, kernel
from tracefix import api
from tracefix.checker import engine


def test_each_misnamed_kernel_is_told_its_own_name(tmp_path):
    folder(tmp_path, kernel(), kernel(), suffix=".trace")
    (tmp_path / "kernelslist").rename(tmp_path / "kernelslist.g")
    assert [each.message.rpartition(" ")[2] for each in api.check(tmp_path).findings] == [
        "kernel-1.traceg",
        "kernel-2.traceg",
    ]


def test_cached_results_equal_fresh_ones(tmp_path, monkeypatch):
    paths = [case.write(tmp_path / str(number)) for number, case in enumerate(CASES)]
    cached = api.check(*paths, jobs=1).findings
    monkeypatch.setattr(engine.Kernel, "cache_key", lambda _: None)
    assert api.check(*paths, jobs=1).findings == cached
