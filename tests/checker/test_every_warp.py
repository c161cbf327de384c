"""A built-in rule that wants every warp gets every warp, however a file might be split."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.traces import VALID_WARP, folder, kernel
from tracefix import api
from tracefix.checker import engine, parts
from tracefix.rules import registry
from tracefix.rules.built_in import BuiltInRule


class AnyWarp(BuiltInRule):
    """A warp exists."""

    name = "any-warp"

    def check_warp(self, warp, kernel):
        yield api.Problem("a warp", warp.place)


@pytest.fixture
def with_any_warp(monkeypatch):
    monkeypatch.setattr(registry, "BUILT_IN", (*registry.BUILT_IN, AnyWarp))
    caches = (registry.rule_classes, engine.engine_for)
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_count_is_the_same_for_any_jobs(jobs, with_any_warp, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MIN_PART_BYTES", 1000)
    path = folder(tmp_path, kernel([[VALID_WARP]] * 50))
    with ThreadPoolExecutor(jobs) as executor:
        (finding,) = api.check(path, jobs=jobs, executor=executor).findings
    assert (finding.rule, finding.count) == ("any-warp", 50)
