"""tracefix.yaml: how it is found, what it sets, and how its errors are reported."""

import pytest

from tests.support.settings import with_settings
from tests.support.traces import VALID_WARP, folder, kernel, one_warp, rules_of
from tracefix import api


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
        ("sim: dev52", "did you mean 'dev25'?"),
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
    lines = ["0000 ffffffff 1 R1 MYOP 5 R1 R2 R3 R4 R5 0", *VALID_WARP]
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
    (tmp_path / "gpgpusim.config").write_text("-gpgpu_shader_core_pipeline 32:32\n")
    report = api.check(with_settings(tmp_path, "gpu-config: gpgpusim.config", kernel(shmem=20000)))
    assert rules_of(report) == ["does-not-fit"] and rules_of(report, "warning") == ["bad-config"]


def test_kinds_are_extended(tmp_path):
    traces = with_settings(
        tmp_path, "kinds:\n  ours: [VEC*add]", kernel(), kernel(name="softmax_fwd")
    )
    assert [each.kind for each in api.stats(traces).kernels] == ["ours", "softmax"]
