"""Each output format, through a real reader, and with text that would like to be more than text."""

import csv
import io
import json
import os
import subprocess
import sys

import pytest
import yaml
from junitparser import JUnitXml
from sarif_pydantic import Sarif

from tests.support.traces import POST_EXIT_WARP, ROOT, folder, kernel, one_warp
from tracefix.display import shell_word

NAME = "=cmd|'/c calc'!A1;@x [bold]<b>&amp;]]>{0}\x1b[31m\x1b]0;t\x07\r::error::%0A\u202e\x9b"
CONTROLS = "\x1b\x07\r\u202e\x9b"


@pytest.fixture
def traces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = ["0000 00000000 0 EXIT 0 0", *POST_EXIT_WARP]
    folder(tmp_path / "a,b:c", one_warp(lines, name=NAME), kernel(), listing="kernel-1.traceg\n")
    return "a,b:c"


def test_sarif(cli, traces):
    run = Sarif.model_validate_json(
        cli("check", traces, "--format", "sarif", status=1).stdout
    ).runs[0]
    assert [(each.rule_id, each.level.value) for each in run.results] == [
        ("unlisted-kernel", "warning"),
        ("post-exit", "error"),
        ("zero-mask-exit", "note"),
    ]
    location = run.results[1].locations[0].physical_location
    assert (location.artifact_location.uri, location.region.start_line) == (
        "a%2Cb%3Ac/kernel-1.traceg",
        26,
    )
    assert {each.rule_id for each in run.results} <= {rule.id for rule in run.tool.driver.rules}
    assert r"\[bold\]" in run.results[1].message.text and "{{0}}" in run.results[1].message.text


@pytest.mark.parametrize(("flags", "failures"), [([], 1), (["--strict"], 2)])
def test_junit(cli, traces, flags, failures):
    xml = JUnitXml.fromstring(
        cli("check", traces, "--format", "junit", *flags, status=1).stdout_bytes
    )
    (suite,) = xml
    failed = {case.name: case.result[0] for case in suite if not case.is_passed}
    assert xml.failures == suite.failures == len(failed) == failures
    assert failed["kernel-1.traceg"].type == "post-exit"
    assert "<b>&amp;]]>" in failed["kernel-1.traceg"].text


def test_github(cli, traces):
    lines = cli("check", traces, "--format", "github", status=1).stdout.splitlines()
    assert [line.partition("::")[2].partition("::")[0] for line in lines] == [
        "warning file=a%2Cb%3Ac/kernel-2.traceg,title=unlisted-kernel",
        "error file=a%2Cb%3Ac/kernel-1.traceg,line=26,title=post-exit",
        "notice file=a%2Cb%3Ac/kernel-1.traceg,line=24,title=zero-mask-exit",
    ]
    assert "%250A" in lines[1]


def test_csv_cells_are_no_formulas(cli, traces):
    output = cli("stats", traces, "--format", "csv", status=0).stdout
    (row,) = csv.DictReader(io.StringIO(output))
    assert row["name"].startswith("'=cmd") and ";'@x" in row["name"]
    assert (row["warp_instructions"], row["thread_instructions"]) == ("6", "67")


@pytest.mark.parametrize(
    "command",
    [
        *(["check", "--format", name] for name in ("text", "json", "sarif", "junit", "github")),
        *(["stats", "--format", name] for name in ("text", "json", "csv")),
        ["repair", "--dry-run", "--ignore", "post-exit"],
        ["show"],
    ],
)
def test_escape_codes_stay_text(cli, traces, command):
    path = f"{traces}/kernel-1.traceg" if command == ["show"] else traces
    output = cli(command[0], path, *command[1:], color=True).stdout_bytes.decode()
    assert output and set(output).isdisjoint(CONTROLS)
    if "json" in command:
        assert json.loads(output)["schema"] == 1


@pytest.mark.parametrize(
    "name", ["plain", "a b", "$(touch x)", "it's", "-rf", "new\nline", "\udcff"]
)
def test_a_suggested_path_is_one_word_for_the_shell(name):
    echoed = subprocess.check_output(["bash", "-c", f"printf %s {shell_word(name)}"])
    assert os.fsdecode(echoed).removeprefix("./") == name and shell_word(name).isprintable()


@pytest.mark.parametrize("sim", ["", "dev25"])
def test_the_action_runs_the_check(tmp_path, traces, sim):
    subprocess.run(
        [
            sys.executable,
            "-m",
            "check_jsonschema",
            "--builtin-schema",
            "vendor.github-actions",
            ROOT / "action.yml",
        ],
        check=True,
    )
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    (tmp_path / "tracefix").symlink_to(sys.prefix)
    inputs = dict.fromkeys(step["env"], "") | {
        "TRACES": traces,
        "SIM": sim,
        "SARIF_FILE": "out.sarif",
    }
    done = subprocess.run(
        ["bash", "-e", "-c", step["run"]],
        env={**os.environ, **inputs, "RUNNER_TEMP": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (
        done.returncode,
        "::error" in done.stdout.partition("title")[0] or "\n::error" in done.stdout,
    ) == ((0, False) if sim else (1, True))
    assert json.loads((tmp_path / "out.sarif").read_text())["version"] == "2.1.0"
