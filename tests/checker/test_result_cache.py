"""One kernel's finding is never reused for another."""

import random

import pytest

from tests.rules.cases import CASES
from tests.support.traces import VALID_WARP, folder, kernel
from tracefix import api
from tracefix.checker import engine
from tracefix.trace.containers import open_stream
from tracefix.trace.kernel import Kernel
from tracefix.trace.markers import CLUSTER_LINE


def test_each_misnamed_kernel_is_told_its_own_name(tmp_path):
    folder(tmp_path, kernel(), kernel(), suffix=".trace")
    (tmp_path / "kernelslist").rename(tmp_path / "kernelslist.g")
    assert [each.message.rpartition(" ")[2] for each in api.check(tmp_path).findings] == [
        "kernel-1.traceg",
        "kernel-2.traceg",
    ]


def test_cluster_lines_are_part_of_the_key(tmp_path):
    with_lines = kernel(layout="6", binary_version=90)
    without = CLUSTER_LINE.sub(b"", with_lines)
    keys = []
    for number, text in enumerate((with_lines, with_lines, without)):
        with open_stream(folder(tmp_path / str(number), text) / "kernel-1.traceg") as stream:
            keys.append(Kernel("kernel-1.traceg", stream).cache_key())
    assert None not in keys and keys[0] == keys[1] != keys[2]


def test_cached_results_equal_fresh_ones(tmp_path, monkeypatch):
    paths = [case.write(tmp_path / str(number)) for number, case in enumerate(CASES)]
    cached = api.check(*paths, jobs=1).findings
    monkeypatch.setattr(engine.Kernel, "cache_key", lambda _: None)
    assert api.check(*paths, jobs=1).findings == cached


@pytest.mark.parametrize("sim", [None, "1.3"])
def test_launches_that_differ_in_one_digit_keep_their_own_findings(tmp_path, monkeypatch, sim):
    text, chance = kernel([[VALID_WARP] * 3] * 2), random.Random(16)
    digits = [at for at in range(len(text)) if text[at : at + 1].isdigit()]
    launches = [
        text[:at] + b"%d" % chance.randrange(10) + text[at + 1 :] for at in digits for _ in range(2)
    ]
    folder(tmp_path, text, *launches)
    cached = api.check(tmp_path, sim=sim, jobs=1).findings
    assert {"inconsistent-pc", "unsupported-arch"} <= {each.rule for each in cached}
    monkeypatch.setattr(engine.Kernel, "cache_key", lambda _: None)
    assert api.check(tmp_path, sim=sim, jobs=1).findings == cached
