"""Loading plug-ins, running them in workers, and reporting their failures."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.support.settings import plugin, with_settings
from tests.support.traces import (
    VALID_WARP,
    folder,
    kernel,
    rules_of,
    snapshot,
)
from tracefix import api

PLUGIN = """
from tracefix.api import *

class Mine(Rule):
    "Finds additions."
    name = "mine"

    def check_warp(self, warp, kernel):
        for line in kernel.instructions(warp):
            if line.base == "FADD":
                yield Problem(f"an addition of {line.sources}", line.place, cure=REPAIR)
"""


def with_plugin(tmp_path, more=""):
    (tmp_path / "mine.py").write_text(PLUGIN + more)
    return tmp_path / "mine.py"


def test_settings_that_were_merely_found_load_no_code(tmp_path):
    with_plugin(tmp_path, "\nopen(__file__ + '.ran', 'w').close()")
    traces = with_settings(tmp_path, "plugins: [mine.py]\nseverity: {mine: error}", kernel())
    report = api.check(traces)
    assert report.ok and "were not loaded" in report.notices[0]
    assert not (tmp_path / "mine.py.ran").exists()
    assert rules_of(api.check(traces, config=tmp_path / "tracefix.yaml")) == ["mine"]


def test_a_plugin_sees_every_warp_in_any_worker(tmp_path):
    traces, plugin = (
        folder(tmp_path, *[kernel([[VALID_WARP] * 3])] * 2, suffix=".traceg.xz"),
        with_plugin(tmp_path),
    )
    with ProcessPoolExecutor(2) as pool:
        findings = api.check(traces, plugins=[plugin], executor=pool).findings
    assert [(each.count, each.line, each.message) for each in findings] == [
        (3, 26, "an addition of ['R2', 'R1']")
    ] * 2
    assert findings[0].fix == f"tracefix repair --plugin {plugin}"


def test_a_plugin_through_an_entry_point(tmp_path):
    with_plugin(tmp_path)
    (tmp_path / "mine-1.0.dist-info").mkdir()
    (tmp_path / "mine-1.0.dist-info/METADATA").write_text(
        "Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n"
    )
    (tmp_path / "mine-1.0.dist-info/entry_points.txt").write_text(
        "[tracefix.rules]\nmine = mine:Mine\n"
    )
    command = [sys.executable, "-m", "tracefix", "check", folder(tmp_path / "traces", kernel())]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 1 and "error: mine" in done.stdout


@pytest.mark.parametrize(
    "hook", ["check_warp", "check_shape", "check_kernel", "check_file", "check_list"]
)
@pytest.mark.parametrize("failure", ["1 / 0", "raise SystemExit(0)", "return ['text']"])
def test_a_plugin_that_raises_is_named_and_nothing_is_clean(tmp_path, hook, failure):
    plugin = with_plugin(
        tmp_path, f"\nclass Broken(Rule):\n    name = 'broken'\n    def {hook}(self, *_): {failure}"
    )
    report = api.check(folder(tmp_path, kernel(), kernel()), plugins=[plugin], select=["broken"])
    assert set(rules_of(report)) == {"plugin-error"}
    assert "broken (mine.py)" in report.findings[0].message


@pytest.mark.parametrize(
    "fix",
    [
        "1 / 0",
        "yield Edit(warp.start, warp.start + 4, b'oops')",
        "yield Edit(9, 9); yield Edit(0, 0)",
    ],
)
def test_a_fix_that_fails_or_harms_changes_nothing(tmp_path, fix):
    plugin = with_plugin(
        tmp_path, f"\n    def fix_warp(self, warp, kernel, options):\n        {fix}"
    )
    before = snapshot(folder(tmp_path / "traces", kernel()), backups=True)
    result = api.repair(tmp_path / "traces", plugins=[plugin])
    assert not result.ok and (result.report.notices or "plugin-error" in rules_of(result.report))
    assert snapshot(tmp_path / "traces", backups=True) == before


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def broken(:", "SyntaxError"),
        ("x = 1", "has no subclass"),
        (PLUGIN.replace('"mine"', '"post-exit"'), "two rules are named"),
    ],
)
def test_a_plugin_that_does_not_load_stops_the_command(cli, tmp_path, text, said):
    (tmp_path / "mine.py").write_text(text)
    assert (
        said
        in cli(
            "check", folder(tmp_path, kernel()), "--plugin", tmp_path / "mine.py", status=2
        ).stderr
    )


def test_an_edit_that_ends_before_it_starts_is_refused(tmp_path):
    path = folder(tmp_path / "traces", kernel())
    body = (
        "def check_kernel(self, kernel): yield Problem('text', fix=REPAIR)\n"
        "def fix_kernel(self, kernel, options): yield Edit(5, 0)"
    )
    result = api.repair(path, plugins=[plugin(tmp_path, body)])
    assert not result.written
    assert "out of order" in result.report.notices[0]


def test_an_edited_plugin_is_loaded_again(tmp_path):
    for seconds, kind in enumerate(["note", "warning"]):
        file = plugin(tmp_path, f"kind = '{kind}'")
        os.utime(file, (seconds, seconds))
        assert api.rules("mine", plugins=[file])[0].kind == kind
