"""Without --sim, a verdict says which releases run the folder, and why the others do not."""

import pytest

from tests.support.cases import HOPPER, having
from tests.support.settings import plugin
from tests.support.traces import FIXTURES, POST_EXIT_WARP, folder, kernel, one_warp, rules_of
from tracefix import api

ALL = ["1.2", "1.3", "dev25", "2.0"]


def verdict_of(path, **options):
    (verdict,) = api.check(path, **options).folders
    return verdict


@pytest.mark.parametrize(
    ("text", "suffix", "ok", "runs_on"),
    [
        (kernel(), ".traceg", True, ALL),
        (kernel(), ".traceg.xz", True, ALL[1:]),
        (kernel(binary_version=90), ".traceg", True, ["2.0"]),
        (one_warp(POST_EXIT_WARP), ".traceg", False, ["dev25", "2.0"]),
        (one_warp(POST_EXIT_WARP, **HOPPER), ".traceg", True, ["2.0"]),
        (kernel(binary_version=89), ".traceg", False, []),
        (kernel(nregs=21860), ".traceg", False, []),
        (kernel()[:-30], ".traceg", False, []),
    ],
    ids=["plain", "xz", "sm_90", "post-exit", "2.0 tracer", "sm_89", "unset header", "truncated"],
)
def test_the_releases_agree_with_a_check_for_each(tmp_path, text, suffix, ok, runs_on):
    path = folder(tmp_path, text, suffix=suffix)
    verdict = verdict_of(path)
    assert (verdict.ok, verdict.runs_on) == (ok, runs_on)
    assert [release for release in ALL if api.check(path, sim=release).ok] == runs_on
    assert sorted([*verdict.blocked_by, *runs_on]) == sorted(ALL)


def test_the_seed_case_fails_but_runs_on_2_0(cli, cli_json):
    (verdict,) = cli_json("check", FIXTURES / "reduce", status=1)["folders"]
    assert (verdict["ok"], verdict["runs_on"]) == (False, ["2.0"])
    last_line = cli("check", FIXTURES / "reduce", status=1).stdout.splitlines()[-1]
    assert last_line.endswith("Runs on 2.0; not on 1.2, 1.3 (post-exit), dev25 (unsupported-arch)")


def test_a_folder_that_no_release_runs_points_to_the_fork_settings(cli, tmp_path):
    folder(tmp_path, kernel(binary_version=120))
    output = cli("check", tmp_path, status=1).stdout
    assert "`fork`" in output and "No release runs it" in output
    (tmp_path / "tracefix.yaml").write_text("fork:\n  binary-versions: {120: 86}\n")
    assert verdict_of(tmp_path).runs_on == ALL


def test_no_release_is_named_if_only_some_rules_ran(tmp_path):
    assert verdict_of(folder(tmp_path, kernel()), select=["post-exit"]).runs_on is None


@pytest.mark.parametrize(
    ("settings", "runs_on"),
    [
        ("ignore: [post-exit]", None),
        ("severity: {post-exit: warning}", None),
        ("ignore: [block-id]", None),
        ("ignore: [zero-mask-exit]", ["dev25", "2.0"]),
        ("severity: {unlisted-kernel: note, missing-exit: error}", ["dev25", "2.0"]),
    ],
)
def test_no_release_is_named_if_the_settings_could_hide_a_failure(tmp_path, settings, runs_on):
    (folder(tmp_path, one_warp(POST_EXIT_WARP)) / "tracefix.yaml").write_text(settings)
    assert verdict_of(tmp_path).runs_on == runs_on


@pytest.mark.parametrize("layout", ["5-hopper", "6"])
@pytest.mark.parametrize("suffix", [".traceg", ".traceg.xz"])
def test_a_folder_of_the_2_0_tracer_is_checked_for_2_0(tmp_path, layout, suffix):
    path = folder(tmp_path, kernel(layout=layout), suffix=suffix)
    assert (verdict_of(path).sim, verdict_of(path, sim="1.3").sim) == ("2.0", "1.3")


def test_an_older_tracer_implies_no_release(tmp_path):
    assert verdict_of(folder(tmp_path, kernel(layout="5", binary_version=90))).sim is None


def test_a_refused_repair_is_an_error(cli, tmp_path):
    for name, text in having("0010 ffffffff 0 WARPGROUP.ARRIVE 0 0", binary_version=90).items():
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    assert api.check(tmp_path).ok
    assert "it was not relabelled" in cli("repair", tmp_path, "--relabel", "90=86", status=1).stdout
    assert rules_of(api.repair(tmp_path, relabel=86).report) == ["unsupported-arch"]


@pytest.mark.parametrize(("releases", "runs_on"), [("None", None), ("'1.2'", ALL[1:])])
def test_a_plugins_fit_problem_counts_for_the_releases(tmp_path, releases, runs_on):
    hook = f"def check_kernel(self, kernel): yield Problem('x', releases={releases})"
    plugins = [plugin(tmp_path, f"kind = 'fit'\n{hook}")]
    path = folder(tmp_path / "traces", kernel())
    verdict = verdict_of(path, plugins=plugins)
    assert (verdict.ok, verdict.runs_on) == (True, runs_on)
    assert not verdict_of(path, plugins=plugins, sim="1.2").ok
