"""Run the manual's examples, and check its links and generated pages.

Each command in a `console` block must print the lines shown below it, or lines with those as their
first sentence. It must exit with status 0 unless its comment says `# exit status N`.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support.traces import FIXTURES, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```")
# A block is a file if it starts by naming one, after any #! line.
FILE_NAME = re.compile(r"(?:#!.*\n)?# ([\w./-]+\.\w+)\n")


def bash(command, folder):
    """Run a command in `folder`, with that folder and this Python's programs on the PATH."""
    path = os.pathsep.join([str(folder), os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )


def lay_out(page, folder):
    """Fill `folder` with the example traces, and with the files that the page shows."""
    shutil.copytree(FIXTURES / "mlp", folder / "traces")
    shutil.copytree(FIXTURES / "crashed", folder / "crashed")
    shutil.copytree(FIXTURES / "captured", folder / "fixtures/captured")
    if page.name == "sampling.md":
        shutil.copytree(FIXTURES / "sampling", folder, dirs_exist_ok=True)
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
        stated = re.search(r"# exit status (\d+)", command)
        status = int(stated[1]) if stated else 0
        assert (done.returncode, done.stderr) == (status, ""), (command, done.stdout)
        printed = [
            line for text in done.stdout.splitlines() for line in (text, *text.split(". ")[:1])
        ]
        assert [line for line in shown if line not in printed] == [], done.stdout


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
    passed = bash("bash simulate.sh traces", tmp_path)
    assert passed.returncode == 0 and "-trace traces/kernelslist.g" in passed.stdout
    failed = bash("bash simulate.sh crashed", tmp_path)
    assert failed.returncode == 1 and "-trace crashed" not in failed.stdout


def test_generated_pages_and_pictures_are_current():
    for path, content in runpy.run_path(ROOT / "tools/manual.py")["generated"]().items():
        assert path.read_text() == content, f"{path.name} is stale: run python tools/manual.py"


def anchors(page):
    """Return the anchor that GitHub gives to each heading of a page."""
    headings = re.findall(r"(?m)^#+ (.+)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_existing_files_and_headings(page):
    for link in set(re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = (ROOT / "docs").glob("*.md")
    assert [page.name for page in pages if f"](docs/{page.name})" not in readme] == []


def test_ci_calls_the_readmes_test_command():
    command = next(
        line for line in (ROOT / "README.md").read_text().splitlines() if "bin/pytest" in line
    )
    assert command in (ROOT / ".ci/run").read_text().splitlines()
