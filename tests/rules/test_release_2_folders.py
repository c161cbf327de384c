"""The small folders in fixtures/release-2.0. What 2.0 does with each follows from its source."""

import shutil

import pytest

from tests.support.cases import VOLTA
from tests.support.traces import FIXTURES, rules_of, snapshot
from tracefix import api

pytestmark = pytest.mark.usefixtures("quick_writes")

FOLDERS = FIXTURES / "release-2.0"
RUNNING = [
    *("bar-arv-v3", "bar-v6-same", "control-cluster-pair", "control-mbarrier"),
    *("control-two-blocks", "depbar-no-group", "gmma-needs-unit-5", "replay-exit-partial"),
    *("replay-without-trywait", "tma-one-address", "tma-shared-to-shared", "wrong-block-id"),
]
DEADLOCK = ("sync-deadlock", "deadlock detected")
INITIALISED_TWICE = ("bad-mbarrier", "Failed to insert mbarrier")
# The rule that finds each fault, and part of what the simulator prints.
STOPPING = {
    "a0tx-one-source": ("unsupported-variant", "Segmentation fault"),
    "arrives-other-form": ("unsupported-variant", "not a LDGSTS BARRIER instruction"),
    "bar-count-unmet": DEADLOCK,
    "bar-register-count": DEADLOCK,
    "bar-register-id": DEADLOCK,
    "bar-v5-from-2.0-tracer": DEADLOCK,
    "depbar-over": ("depbar-range", "Segmentation fault"),
    "fence-global": ("unsupported-variant", "We only support proxy fence"),
    "mbarrier-init-twice": INITIALISED_TWICE,
    "mbarrier-never-init": ("bad-mbarrier", "Accessing non-existent mbarrier"),
    "mbarrier-too-few-arrivals": DEADLOCK,
    "mbarrier-wait-never-init": DEADLOCK,
    "salvage-cluster": ("truncated-kernel", "Segmentation fault"),
    "salvage-mbarrier": ("truncated-kernel", "Segmentation fault"),
    "same-cluster-id": INITIALISED_TWICE,
    "syncs-inval": ("unsupported-variant", "require register value tracing"),
    "tma-skipped": DEADLOCK,
}


def only_error(folder, **arguments):
    findings = api.check(folder, sim="2.0", **arguments).findings
    (error,) = (finding for finding in findings if finding.severity == "error")
    return error


def test_every_folder_has_an_expected_result():
    assert sorted([*RUNNING, *STOPPING]) == sorted(path.name for path in FOLDERS.iterdir())


@pytest.mark.parametrize("name", RUNNING)
def test_a_folder_that_runs_has_no_error(name):
    assert api.check(FOLDERS / name, sim="2.0").ok


@pytest.mark.parametrize("name", STOPPING)
def test_the_failure_is_predicted(name):
    error, (rule, printed) = only_error(FOLDERS / name), STOPPING[name]
    assert error.rule == rule and printed in error.simulator


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("bar-v5-from-2.0-tracer", "ALLOW_REG_VAL_TRACING=0"),
        ("syncs-inval", "tracing again cannot help"),
        ("tma-skipped", "SKIP_TMA_MEM=1"),
    ],
)
def test_the_message_says_whether_to_trace_again(name, advice):
    assert advice in only_error(FOLDERS / name).message


def test_a_gmma_needs_the_fifth_unit(tmp_path):
    options = VOLTA | {"-specialized_unit_4": "1,4,4,4,4,UDP"}
    config = tmp_path / "gpgpusim.config"
    config.write_text("".join(f"{option} {value}\n" for option, value in options.items()))
    error = only_error(FOLDERS / "gmma-needs-unit-5", gpu_config=[config])
    assert error.rule == "does-not-fit" and "-specialized_unit_5" in error.message


@pytest.mark.parametrize("name", ["bar-register-count", "bar-register-id"])
def test_a_barrier_in_a_register_is_repaired(name, tmp_path):
    assert only_error(FOLDERS / name).fix == "tracefix repair --sim 2.0"
    assert api.repair(FOLDERS / name, output=tmp_path, sim="2.0").ok
    assert api.check(tmp_path, sim="2.0").findings == []


@pytest.mark.parametrize("name", ["salvage-cluster", "salvage-mbarrier"])
def test_part_of_a_cluster_or_block_is_not_salvaged(name, tmp_path):
    folder = shutil.copytree(FOLDERS / name, tmp_path / name)
    result = api.repair(folder, sim="2.0", salvage=True)
    assert rules_of(result.report) == ["truncated-kernel"]
    assert "nothing can be salvaged" in only_error(folder).message
    assert snapshot(folder) == snapshot(FOLDERS / name)


def test_one_block_of_a_pair_is_selected_with_the_other(tmp_path):
    assert api.select(FOLDERS / "control-cluster-pair", tmp_path, blocks=1).ok
    assert (tmp_path / "kernel-1.traceg").read_text().count("#BEGIN_TB") == 2
    assert api.check(tmp_path, sim="2.0").findings == []
