"""tracefix.yaml, the GPU configuration, and plug-ins."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from tracefix import api
from traces import POST_EXIT_WARP, SOUND_WARP, folder, kernel, one_warp, rules_of, snapshot

FAULTY = one_warp(POST_EXIT_WARP)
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


def with_settings(tmp_path, text, *kernels):
    (tmp_path / "tracefix.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder(tmp_path / "run/traces", *(kernels or [FAULTY]))


def with_plugin(tmp_path, more=""):
    (tmp_path / "mine.py").write_text(PLUGIN + more)
    return tmp_path / "mine.py"


@pytest.mark.parametrize(
    "text",
    [
        "sim: dev25\n",
        "\ufeffSim: DEV25\r\n\r\n# ours\r\n",
        "sim: dev25\r\n".encode("utf-16"),
        "ignore: [post-exit]",
        "ignore: inst-count, post-exit",
        "select:\n  - inst-count\n",
        "severity:\n  post-exit: warning\n",
    ],
)
def test_settings_are_found_upward(tmp_path, text):
    report = api.check(with_settings(tmp_path, text))
    assert report.ok and report.folders[0].settings == str(tmp_path / "tracefix.yaml")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("sim: dev25", {"sim": "1.2"}),
        ("ignore: [post-exit]", {"select": ["post-exit"]}),
        ("select: [inst-count]", {"select": ["post-exit"]}),
        ("ignore: [post-exit]", {"ignore": ["inst-count"]}),
    ],
)
def test_flags_win(tmp_path, text, flags):
    assert rules_of(api.check(with_settings(tmp_path, text), **flags)) == ["post-exit"]


def test_strict_in_the_settings_and_its_flag(cli, tmp_path):
    traces = with_settings(tmp_path, "strict: true\nseverity: {post-exit: warning}")
    cli("check", traces, status=1)
    cli("check", traces, "--no-strict", status=0)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\nsimm: 1.3", "tracefix.yaml:2: 'simm' is not a setting"),
        ("sim: 1.3\nselct: []", "did you mean 'select'?"),
        ("sim: 2", "did you mean '2.0'?"),
        (
            "ignore:\n  - inst-count\n  - post_exit",
            ":3: 'post_exit' is not a rule; did you mean 'post-exit'?",
        ),
        ("severity: {post-exit: warn}", "did you mean 'warning'?"),
        ("fork:\n  max-source: 5", ":2: 'max-source' is not a setting"),
        ("fork:\n  max-sources: many", ":2: 'many' is not a number"),
        ("sim: 1.2\nsim: 1.3", ":2: 'sim' is given twice"),
        ("sim:1.3", ":1: expected lines of 'key: value'"),
        ("fork:\n\topcodes: [F2FP]", ":2: not valid YAML"),
        ("sim: !!python/object/apply:os.getcwd []", ":1: expected one value"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(cli, tmp_path, text, said):
    assert said in cli("check", with_settings(tmp_path, text), status=2).stderr


def test_a_fork_extends_a_release(tmp_path):
    lines = ["0000 ffffffff 1 R1 MYOP 5 R1 R2 R3 R4 R5 0", *SOUND_WARP]
    traces = folder(tmp_path / "run/traces", one_warp(lines, binary_version=89))
    assert set(rules_of(api.check(traces, sim="1.3"))) == {
        "unsupported-arch",
        "unknown-opcode",
        "too-many-operands",
    }
    (tmp_path / "tracefix.yaml").write_text(
        "fork:\n  opcodes: [myop]\n  binary_versions: {89: 86}\n  max-sources: 5\n"
    )
    assert api.check(traces, sim="1.3").findings == []


def test_the_gpu_config_is_relative_to_the_settings(tmp_path):
    (tmp_path / "gpgpusim.config").write_text("-gpgpu_shader_core_pipeline 16:32\n")
    report = api.check(with_settings(tmp_path, "gpu-config: gpgpusim.config", kernel()))
    assert rules_of(report) == ["does-not-fit"] and "no trace.config" in report.notices[0]


def test_kinds_are_extended(tmp_path):
    traces = with_settings(
        tmp_path, "kinds:\n  ours: [VEC*add]", kernel(), kernel(name="softmax_fwd")
    )
    assert [each.kind for each in api.stats(traces).kernels] == ["ours", "softmax"]


def test_settings_that_were_merely_found_load_no_code(tmp_path):
    with_plugin(tmp_path, "\nopen(__file__ + '.ran', 'w').close()")
    traces = with_settings(tmp_path, "plugins: [mine.py]\nseverity: {mine: error}", kernel())
    report = api.check(traces)
    assert report.ok and "were not loaded" in report.notices[0]
    assert not (tmp_path / "mine.py.ran").exists()
    assert rules_of(api.check(traces, config=tmp_path / "tracefix.yaml")) == ["mine"]


def test_a_plugin_sees_every_warp_in_any_worker(tmp_path):
    traces, plugin = (
        folder(tmp_path, *[kernel([[SOUND_WARP] * 3])] * 2, suffix=".traceg.xz"),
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
        (PLUGIN.replace('"mine"', '"post-exit"'), "and so is another rule"),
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
