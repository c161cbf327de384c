"""`stats`: counts, totals and repeating sequences of kernels."""

import pytest

from tests.support.traces import VALID_WARP, folder, kernel, one_warp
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
    assert found["summary"]["seconds"] == pytest.approx(4.48 + 7 * 0.9)
    assert found["repeat"] == {"launches": 2, "times": 3, "kernels": "2-3"}


def test_one_step_is_suggested_only_if_the_steps_do_equal_work(cli, steps, tmp_path):
    assert "--kernels 2-3" in cli("stats", steps, status=0).stdout
    growing = (one_warp(VALID_WARP[:1] * n + VALID_WARP, name="ab"[n % 2]) for n in range(20))
    traces = folder(tmp_path / "growing", *growing)
    assert api.stats(traces).repeat is None
    output = cli("stats", traces, status=0).stdout
    assert "--kernels" not in output and "--sample" in output


def test_one_step_is_not_suggested_if_all_steps_are_the_same_files(cli, tmp_path):
    kernels = (one_warp(VALID_WARP, name=name) for name in "ab")
    traces = folder(tmp_path / "in", *kernels, listing="kernel-1.traceg\nkernel-2.traceg\n" * 3)
    output = cli("stats", traces, status=0).stdout
    assert "--kernels" not in output and "--sample" in output


def test_a_selection_is_called_one_and_is_not_shortened_again(cli, steps, tmp_path):
    api.select(steps, tmp_path / "out", blocks=1)
    output = cli("stats", tmp_path / "out", status=0).stdout
    assert "This is a selection" in output and "tracefix select" not in output
    assert not api.stats(steps).has_weights


def test_polling_is_shown_apart_from_control(cli, tmp_path):
    poll = [
        "0100 ffffffff 0 SYNCS.PHASECHK.TRANS64.TRYWAIT 1 R3 4 1 0x7f0010000000 0",
        "0110 ffffffff 0 NANOSLEEP.SYNCS 0 0",
        "0120 ffffffff 0 BRA 0 0",
    ]
    folder(tmp_path, one_warp([*poll * 8, "0130 ffffffff 0 BRA 0 0", *VALID_WARP]))
    (counted,) = api.stats(tmp_path).kernels
    assert (counted.polling, counted.mix["control"]) == (24, 26)
    output = cli("stats", tmp_path, status=0).stdout
    assert "polling 80%" in output and "control 7%" in output
    assert "shares of warp instructions" in output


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
