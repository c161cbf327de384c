"""The checker calls a plug-in's hooks as documented, and validates what they return."""

import pytest

from tests.support.settings import SILENCERS, plugin, with_settings
from tests.support.traces import (
    POST_EXIT_WARP,
    VALID_WARP,
    folder,
    kernel,
    raw_kernel,
    rules_of,
)
from tracefix import api


@pytest.mark.parametrize(
    ("text", "others"),
    [(kernel(), []), (kernel()[:-30], ["truncated-kernel"])],
    ids=["complete", "truncated"],
)
def test_a_plugins_failure_cannot_be_lowered(tmp_path, text, others):
    path = with_settings(tmp_path, SILENCERS["severity"], text)
    report = api.check(path, plugins=[plugin(tmp_path, "def check_kernel(self, kernel): 1 / 0")])
    assert rules_of(report) == [*others, "plugin-error"]


def test_every_warp_is_each_rules_own_choice(tmp_path):
    reports_unusual = "every_warp = False\ndef check_warp(self, *_): yield Problem('unusual')"
    plugins = [
        plugin(tmp_path, reports_unusual),
        plugin(tmp_path, "def check_warp(self, *_): return ()", "other"),
    ]
    path = folder(tmp_path / "traces", kernel([[VALID_WARP, POST_EXIT_WARP, VALID_WARP]]))
    findings = api.check(path, plugins=plugins, ignore=["post-exit"]).findings
    assert [(each.rule, each.count, each.message) for each in findings] == [("mine", 1, "unusual")]


@pytest.mark.parametrize(
    "field",
    ["cause='mine'", "severity='info'", "at=7", "at=Place('x')", "times=None", "releases=['1.2']"],
)
def test_an_invalid_problem_is_blamed_on_the_plugin(tmp_path, cli, field):
    mine = plugin(tmp_path, f"def check_kernel(self, kernel): yield Problem('x', {field})")
    output = cli("check", folder(tmp_path / "traces", kernel()), "--plugin", mine, status=1).stdout
    assert "plugin-error" in output and "mine (mine.py) gave an invalid result" in output


@pytest.mark.parametrize("edit", ["Edit('0', 1)", "Edit(0, 0, 'text')", "Edit(0, 0, action='x')"])
def test_an_invalid_edit_is_blamed_on_the_plugin(tmp_path, edit):
    body = f"def check_kernel(self, k): yield Problem('x')\ndef fix_kernel(self, *_): yield {edit}"
    result = api.repair(folder(tmp_path / "traces", kernel()), plugins=[plugin(tmp_path, body)])
    assert (rules_of(result.report), result.written) == (["mine", "plugin-error"], [])


@pytest.mark.parametrize("text", [raw_kernel(), b"{}", b""], ids=["raw", "no trace", "empty"])
def test_check_file_is_called_for_raw_and_unreadable_kernels(tmp_path, text):
    mine = plugin(tmp_path, "def check_file(self, source): yield Problem(source.name)")
    findings = api.check(folder(tmp_path / "traces", text), plugins=[mine]).findings
    assert [each.message for each in findings if each.rule == "mine"] == ["kernel-1.traceg"]
