"""The manual's commands are run as they stand, and must print the lines that it shows."""

import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support.traces import FIXTURES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```")
# A block is a file if it starts by naming one, after any #! line.
FILE_NAME = re.compile(r"(?:#!.*\n)?# ([\w./-]+\.\w+)\n")


def bash(command, folder):
    path = os.pathsep.join([str(folder), os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )


def lay_out(page, folder):
    shutil.copytree(FIXTURES / "mlp", folder / "traces")
    shutil.copytree(FIXTURES / "crashed", folder / "crashed")
    for _, text in BLOCK.findall(page.read_text()):
        if name := FILE_NAME.match(text):
            (folder / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / name[1]).write_text(text)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda page: page.name
)
def test_commands(page, tmp_path):
    lay_out(page, tmp_path)
    sessions = "".join(
        text for language, text in BLOCK.findall(page.read_text()) if language == "console"
    )
    for command, *shown in (step.splitlines() for step in re.split(r"(?m)^\$ ", sessions)[1:]):
        done = bash(command, tmp_path)
        stated = re.search(r"# exit status (\d)", command)
        statuses = [int(stated[1])] if stated else [0, 1] if command.startswith("tracefix") else [0]
        assert done.returncode in statuses and not done.stderr, (command, done.stderr)
        assert [line for line in shown if line not in done.stdout.splitlines()] == [], done.stdout


@pytest.mark.parametrize(
    ("schema", "file"),
    [("github-workflows", ".github/workflows/traces.yml"), ("gitlab-ci", ".gitlab-ci.yml")],
)
def test_recipes_follow_their_schemas(tmp_path, schema, file):
    lay_out(ROOT / "docs/ci.md", tmp_path)
    done = bash(f"check-jsonschema --builtin-schema vendor.{schema} {file}", tmp_path)
    assert done.returncode == 0, done.stdout


def test_the_gitlab_job_writes_its_report(tmp_path):
    lay_out(ROOT / "docs/ci.md", tmp_path)
    job = yaml.safe_load((tmp_path / ".gitlab-ci.yml").read_text())["traces"]
    assert bash("\n".join(job["script"]), tmp_path).returncode == 0
    assert "<testsuites" in (tmp_path / job["artifacts"]["reports"]["junit"]).read_text()


def test_the_slurm_job_simulates_only_if_the_check_passes(tmp_path):
    lay_out(ROOT / "docs/ci.md", tmp_path)
    (tmp_path / "gpgpusim.config").write_text(
        "-gpgpu_shader_core_pipeline 2048:32\n-gpgpu_shader_registers 65536\n"
    )
    (tmp_path / "accel-sim.out").symlink_to(shutil.which("echo"))
    assert "-trace traces/kernelslist.g" in bash("bash simulate.sh traces", tmp_path).stdout
    assert "-trace crashed" not in bash("bash simulate.sh crashed", tmp_path).stdout


def test_generated_pages_and_pictures_are_current():
    for path, content in runpy.run_path(ROOT / "tools/manual.py")["generated"]().items():
        assert path.read_text() == content, f"{path.name} is stale: run python tools/manual.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_calls_the_readmes_test_command():
    command = next(
        line for line in (ROOT / "README.md").read_text().splitlines() if "bin/pytest" in line
    )
    assert command in (ROOT / ".ci/run").read_text().splitlines()
