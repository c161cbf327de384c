"""Real traces from the tracer of release 2.0. No 2.0 simulator has run them.

The sets in fixtures/captured are always tested. The others need ../shared/traces.
"""

import shlex
import shutil

import pytest

from tests.support.traces import decoded, listed_kernels, rules_of
from tracefix import api

pytestmark = pytest.mark.usefixtures("quick_writes")

VALID_SETS = [
    *("conv", "matmul-spin2", "mlp", "opt-spin2", "range", "reduce", "rerun"),
    *("s2s", "sdpa", "sdpa-spin2", "streams", "triton"),
]
# For each rule that finds an error in a raw folder, the numbers of the kernels that have it.
RAW_ERRORS = {
    "fault": {"truncated-kernel": [2]},
    "fault-early": {"truncated-kernel": [2]},
    "graph": {"cuda-graph": [2, 3], "truncated-kernel": [2, 3, 4]},
    "graph-once-then": {"cuda-graph": [2, 3, 4], "truncated-kernel": [2, 3]},
    "opt-spin2-nofile": {"truncated-kernel": [1]},
    "two-contexts": {"truncated-kernel": [1]},
}
# The same for faults that show once the kernels are grouped, by any program.
TRACER_ERRORS = {
    "opt-noval": {"barrier-id": [2], "unsupported-format": [3, 4, 5, 6, 7, 8]},
    "opt-skiptma": {"sync-deadlock": [2, 3, 4]},
    "opt-spin2-lineinfo": {"unsupported-format": [1, 3, 5]},
    "zoo": {"barrier-id": [9]},
}
# The same for what upstream's post-processor adds.
POST_PROCESSOR_ERRORS = {
    "fp8-spin2": {"dropped-wait": [1], "missing-trywait": [1]},
    "lanes": {"dropped-wait": [1]},
    "opt-core": {
        "bad-instruction": [1, 2, 3, 4, 5, 6, 7],
        "doubled-ldgsts": [6],
        "dropped-wait": [1],
    },
    "opt-lineinfo": {"doubled-ldgsts": [6]},
    "opt-spin2-lineinfo": {"doubled-ldgsts": [6]},
}
SETS = sorted({*VALID_SETS, *RAW_ERRORS, *TRACER_ERRORS, *POST_PROCESSOR_ERRORS})
with_and_without_sim = pytest.mark.parametrize("sim", [None, "2.0"])


def number_of(name):
    return int(name.split("-")[1])


def kernels_by_error(report):
    kernels = {}
    for finding in report.findings:
        if finding.severity == "error":
            kernels.setdefault(finding.rule, []).append(number_of(finding.file))
    return {rule: sorted(numbers) for rule, numbers in kernels.items()}


def messages_of(report, rule):
    return [finding.message for finding in report.findings if finding.rule == rule]


@with_and_without_sim
@pytest.mark.parametrize("name", SETS)
def test_the_errors_of_a_grouped_set(shared, name, sim):
    expected = {}
    for errors in (RAW_ERRORS, TRACER_ERRORS, POST_PROCESSOR_ERRORS):
        expected |= errors.get(name, {})
    report = api.check(shared(f"v6-{name}/grouped"), sim=sim, jobs=1)
    assert kernels_by_error(report) == expected
    assert report.ok == (not expected)


def test_the_many_launches_of_a_transformer_are_valid(shared):
    report = api.check(shared("v6-decode/grouped"), jobs=1)
    assert report.ok and report.summary["kernels"] == 913
    assert list(report.folders[0].runs_on) == ["2.0"]


@with_and_without_sim
@pytest.mark.parametrize("name", SETS)
def test_the_errors_of_a_raw_set(shared, name, sim):
    folder = shared(f"v6-{name}/raw")
    errors = kernels_by_error(api.check(folder, sim=sim, jobs=1))
    complete = errors.pop("not-grouped", [])
    assert errors == RAW_ERRORS.get(name, {})
    faulty = set().union(*errors.values())
    assert len(complete) + len(faulty) == len(list(folder.glob("kernel-*")))


@pytest.mark.parametrize("name", [*(name for name in SETS if name not in RAW_ERRORS), "matmul"])
def test_process_keeps_every_kernel_and_adds_no_fault(shared, tmp_path, name):
    raw = shared(f"v6-{name}/raw")
    assert api.process(raw, output=tmp_path, to="text", jobs=1).ok
    report = api.check(tmp_path, sim="2.0", jobs=1)
    assert report.summary["kernels"] == len(list(raw.glob("kernel-*")))
    assert kernels_by_error(report) == TRACER_ERRORS.get(name, {})


@pytest.mark.parametrize(
    ("name", "rule", "cause"),
    [
        ("off/raw", "missing-list", "NVBIT_INSTRUMENTATION_ENABLED=0"),
        ("off/grouped", "empty-list", "NVBIT_INSTRUMENTATION_ENABLED=0"),
        ("opt-noval/grouped", "barrier-id", "ALLOW_REG_VAL_TRACING=0"),
        ("opt-noval/grouped", "unsupported-format", "ALLOW_REG_VAL_TRACING=0"),
        ("opt-skiptma/grouped", "sync-deadlock", "SKIP_TMA_MEM=1"),
        ("opt-core/grouped", "dropped-wait", "TOOL_TRACE_CORE=1"),
        ("opt-spin2-nofile/grouped", "truncated-kernel", "from an empty raw file"),
        ("two-contexts/raw", "truncated-kernel", "another CUDA context"),
        ("two-contexts/grouped", "truncated-kernel", "another CUDA context"),
        ("graph-once-then/raw", "cuda-graph", "with CUDA graphs turned off"),
        ("graph-once-then/grouped", "cuda-graph", "with CUDA graphs turned off"),
    ],
)
def test_the_cause_is_named(shared, name, rule, cause):
    report = api.check(shared(f"v6-{name}"))
    assert rule in rules_of(report)
    assert all(cause in message for message in messages_of(report, rule))


@pytest.mark.parametrize(("name", "waits"), [("lanes", 23), ("fp8-spin2", 12), ("opt-core", 12)])
def test_every_needed_wait_that_was_deleted_is_counted(shared, name, waits):
    findings = api.check(shared(f"v6-{name}/grouped"), jobs=1).findings
    rules = ("dropped-wait", "missing-trywait")
    assert sum(finding.count for finding in findings if finding.rule in rules) == waits


@pytest.mark.parametrize("name", ["lanes", "opt-core"])
def test_the_raw_files_restore_deleted_waits(shared, shared_copy, tmp_path, name):
    raw, folder = shared(f"v6-{name}/raw"), shared_copy(f"v6-{name}/grouped")
    shutil.copytree(raw, folder, dirs_exist_ok=True)
    repaired = api.repair(folder)
    assert repaired.ok and api.check(folder, sim="2.0").ok
    restored = [change.count for change in repaired.changes if "restored" in change.what]
    assert sum(restored) == (23 if name == "lanes" else 12)
    assert api.process(raw, output=tmp_path / "processed", to="tracez").ok
    assert listed_kernels(folder) == listed_kernels(tmp_path / "processed")
    for kernel in listed_kernels(folder):
        assert decoded(folder / kernel) == decoded(tmp_path / "processed" / kernel)


@pytest.mark.parametrize("name", ["lanes", "opt-core"])
def test_no_repair_hides_deleted_waits(shared_copy, name):
    folder = shared_copy(f"v6-{name}/grouped")
    assert not api.repair(folder, sim="2.0", salvage=True).ok
    assert rules_of(api.check(folder)) == ["dropped-wait"]


@pytest.mark.parametrize(
    "name", ["zoo/raw", "zoo/grouped", "opt-lineinfo/grouped", "opt-spin2-lineinfo/grouped"]
)
def test_one_repair_for_release_2_is_enough(shared_copy, name):
    folder = shared_copy(f"v6-{name}")
    result = api.repair(folder, sim="2.0")
    assert result.ok and api.check(folder, sim="2.0", strict=True).ok
    assert sum(change.invented for change in result.changes) == 0


def test_the_id_and_count_in_one_register_become_immediates(shared_copy):
    folder = shared_copy("v6-zoo/grouped")
    (path,) = folder.glob("kernel-9-*")
    assert b"00800007" in decoded(path)
    api.repair(folder, sim="2.0")
    assert b" 0 BAR.SYNC.DEFER_BLOCKING 0 0 7 128 Val \n" in decoded(path)


def test_replay_markers_are_not_counted_as_instructions(shared):
    marked = shared("v6-opt-spin2/grouped")
    (path,) = marked.glob("kernel-1-*")
    assert b"REPLAY_START" in decoded(path)
    lines = [line for line in decoded(path).splitlines() if line[:1].isalnum() and b"=" not in line]
    instructions = sum(b"REPLAY_" not in line for line in lines)
    counts = api.stats(marked).kernels[0]
    assert counts.warp_instructions == sum(counts.mix.values()) == instructions


@pytest.mark.parametrize("form", ["raw", "grouped"])
def test_no_repair_lists_the_merged_kernels_of_a_graph(shared_copy, cli, form):
    folder = shared_copy(f"v6-graph-once-then/{form}")
    assert not api.repair(folder, sim="2.0", salvage=True, drop_after_exit=True).ok
    findings = api.check(folder, sim="2.0").findings
    fix = next(finding.fix for finding in findings if finding.rule == "cuda-graph")
    cli(*shlex.split(fix)[1:], folder, status=0)
    assert list(map(number_of, listed_kernels(folder))) == [1, 5]
    assert api.check(folder, sim="2.0").ok
