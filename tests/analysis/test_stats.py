"""`stats`: counts, totals and repeating sequences of kernels."""

import pytest

from tests.support.traces import folder, kernel
from tracefix import api
from tracefix.analysis.periodicity import longest_repeat


def test_stats_count_and_sum_up(cli_json, steps):
    found = cli_json("stats", steps, "--by-name", "--top", 2, "--rate", 1000, status=0)
    assert [
        (each["kind"], each["launches"], each["thread_instructions"]) for each in found["kernels"]
    ] == [
        ("matrix product", 3, 3840),
        ("softmax", 3, 480),
    ]
    assert {name: count for name, count in found["kernels"][1]["mix"].items() if count} == {
        "memory": 6,
        "control": 3,
        "float": 3,
        "move": 3,
    }
    assert found["summary"]["seconds"] == 4.48
    assert found["repeat"] == {"launches": 2, "times": 3, "kernels": "2-3"}


def test_stats_say_when_counts_are_partial(cli, tmp_path):
    folder(tmp_path, kernel(), kernel()[:-40])
    assert "truncated-kernel" in cli("stats", tmp_path, status=1).stdout


def test_a_kernel_that_is_listed_twice_counts_twice(tmp_path):
    folder(tmp_path, kernel(), listing="kernel-1.traceg\n" * 2)
    assert len(api.stats(tmp_path).kernels) == 2


@pytest.mark.parametrize(
    ("items", "found"),
    [
        ("xy" + "abaabc" * 5 + "ab", (2, 6, 5)),
        ("abcdef", None),
        ("aaaaaa", None),
        ("", None),
        (("ab" * 100 + "c") * 4, (0, 201, 4)),
    ],
)
def test_longest_repeat(items, found):
    assert longest_repeat(items) == found
