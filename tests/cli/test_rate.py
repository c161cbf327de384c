"""The value of `stats --rate`."""

import pytest

from tests.support.traces import VALID, folder


@pytest.mark.parametrize("rate", ["nan", "NaN", "inf", "1e400", "0", "fast"])
def test_a_rate_that_is_not_a_positive_number_is_refused(cli, tmp_path, rate):
    result = cli("stats", folder(tmp_path, VALID), f"--rate={rate}", "--format", "json", status=2)
    assert "--rate" in result.stderr and not result.stdout


def test_a_rate_may_have_an_exponent(cli_json, tmp_path):
    summary = cli_json("stats", folder(tmp_path, VALID), "--rate", "1e2", status=0)["summary"]
    assert summary["seconds"] == summary["thread_instructions"] / 100 + 0.9


def test_each_launch_adds_its_cost(cli_json, tmp_path):
    traces = folder(tmp_path, VALID, VALID, VALID)
    found = cli_json("stats", traces, "--by-name", "--rate", 160, "--launch-cost", 2, status=0)
    assert found["summary"]["seconds"] == found["kernels"][0]["seconds"] == 3 * (1 + 2)


@pytest.mark.parametrize("cost", ["nan", "-1", "soon"])
def test_a_launch_cost_that_is_not_a_time_is_refused(cli, tmp_path, cost):
    assert "--launch-cost" in cli("stats", tmp_path, f"--launch-cost={cost}", status=2).stderr
