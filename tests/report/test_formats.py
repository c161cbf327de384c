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

from tests.support.cases import VOLTA
from tests.support.traces import POST_EXIT_WARP, ROOT, folder, kernel, one_warp
from tracefix.display import shell_word

NAME = "=cmd|'/c calc'!A1;@x [bold]<b>&amp;]]>{0}\x1b[31m\x1b]0;t\x07\r::error::%0A\u202e\x9b"
FORMATS = ["text", "concise", "json", "sarif", "junit", "github"]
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
    ]
    location = run.results[1].locations[0].physical_location
    assert (location.artifact_location.uri, location.region.start_line) == (
        "a%2Cb%3Ac/kernel-1.traceg",
        26,
    )
    assert {each.rule_id for each in run.results} <= {rule.id for rule in run.tool.driver.rules}
    assert r"\[bold\]" in run.results[1].message.text and "{{0}}" in run.results[1].message.text


def test_sarif_has_help_regions_and_stable_fingerprints(cli, traces, tmp_path):
    def run(path):
        return json.loads(cli("check", path, "--format", "sarif", status=1).stdout)["runs"][0]

    def fingerprints(run):
        return [
            result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]
        ]

    before = run(traces)
    helps = {rule["id"]: rule["help"]["text"] for rule in before["tool"]["driver"]["rules"]}
    assert "Repair: " in helps["post-exit"]
    regions = [each["locations"][0]["physicalLocation"]["region"] for each in before["results"]]
    assert [region["startLine"] for region in regions] == [1, 26]
    (tmp_path / traces / "kernel-1.traceg").write_bytes(one_warp(POST_EXIT_WARP))
    assert fingerprints(run(tmp_path / traces)) == fingerprints(before)
    assert len(set(fingerprints(before))) == 2


def test_junit_keeps_notices(cli, traces, tmp_path):
    (tmp_path / ".hidden").mkdir()
    (suite,) = JUnitXml.fromstring(cli("check", ".", "--format", "junit").stdout_bytes)
    assert next(iter(suite)).system_out == "notice: skipped hidden folders: .hidden"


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
    *annotations, folder_line, last_line = cli(
        "check", traces, "--format", "github", status=1
    ).stdout.splitlines()
    properties, messages = zip(*(line.split("::", 2)[1:] for line in annotations), strict=True)
    assert properties == (
        "error file=a%2Cb%3Ac/kernel-1.traceg,line=26,title=post-exit",
        "warning file=a%2Cb%3Ac/kernel-2.traceg,title=unlisted-kernel",
    )
    assert messages[0].startswith("a,b:c/kernel-1.traceg:26: post-exit: ")
    assert "%250A" in messages[0]
    assert folder_line == "tracefix: a,b:c: failed, runs on: dev25 2.0"
    assert last_line == "tracefix: failed (1 folder, 1 failed)"


def test_the_first_github_annotations_show_every_rule(cli, tmp_path):
    folder(tmp_path, *[one_warp(POST_EXIT_WARP)] * 12, kernel(nregs=999))
    lines = cli("check", tmp_path, "--format", "github", status=1).stdout.splitlines()
    assert "title=post-exit" in lines[0] and "title=implausible-header" in lines[1]


def test_a_folders_name_is_no_workflow_command_or_markup(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder(tmp_path / "::stop-commands::x ##[error]|<b>", one_warp(POST_EXIT_WARP))
    summary = tmp_path / "summary.md"
    summary.write_text("An earlier step.\n")
    environment = {"GITHUB_STEP_SUMMARY": str(summary)}
    lines = cli("check", "--format", "github", env=environment, status=1).stdout.splitlines()
    assert all(line.startswith("tracefix: ") and "##[" not in line for line in lines[-2:])
    text = summary.read_text()
    assert text.startswith("An earlier step.\n## tracefix: failed") and "| post-exit |" in text
    assert r"\[error\]\|\<b\>" in text and "<b>" not in text


def test_csv_cells_are_no_formulas(cli, traces):
    output = cli("stats", traces, "--format", "csv", status=0).stdout
    (row,) = csv.DictReader(io.StringIO(output))
    assert row["name"].startswith("'=cmd") and ";'@x" in row["name"]
    assert (row["warp_instructions"], row["thread_instructions"]) == ("6", "67")


@pytest.mark.parametrize(
    "command",
    [
        *(["check", "--format", name] for name in FORMATS),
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


@pytest.mark.parametrize("output_format", ["text", "sarif", "junit", "github"])
def test_a_configuration_error_says_to_change_the_configuration(cli, tmp_path, output_format):
    config = tmp_path / "gpgpusim.config"
    options = VOLTA | {"-gpgpu_shader_registers": "64"}
    config.write_text("".join(f"{key} {value}\n" for key, value in options.items()))
    path = folder(tmp_path / "traces", kernel())
    output = cli("check", path, "--gpu-config", config, "--format", output_format, status=1).stdout
    assert "change the GPU configuration" in output and "no repair exists" not in output
