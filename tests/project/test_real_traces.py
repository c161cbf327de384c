"""Real traces, compared with upstream's output and with the figures of an independent reader.

The sets in fixtures/captured are always tested. The others need ../shared/traces.
"""

import csv
import shutil

import pytest

from tests.support.traces import (
    FIXTURES,
    SHARED_TRACES,
    decoded,
    listed_kernels,
    rules_of,
    snapshot,
    text_of,
)
from tracefix import api

TRUNCATED_SETS = ["cut-plain", "cut-xz", "cut-xz-killed"]
# The version 5 tracer left three values uninitialised in every header that it captured for us.
UNSET = {"implausible-header"}
TRUE_VERSION = 90


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def expected_figures():
    rows = table(FIXTURES / "captured/expected.tsv")
    if SHARED_TRACES.is_dir():
        rows += [row for row in table(SHARED_TRACES / "expected.tsv") if row not in rows]
    return rows


def truncated_kernels(report):
    return [finding.file[:8] for finding in report.findings if finding.rule == "truncated-kernel"]


def counted(report, rule):
    return [finding.count for finding in report.findings if finding.rule == rule]


@pytest.mark.parametrize("row", expected_figures(), ids=lambda row: row["set"])
def test_expected_figures(shared, row):
    folder = shared(row["set"])
    report, kernels = api.check(folder), api.stats(folder).kernels
    dropped = api.repair(folder, drop_after_exit=True, dry_run=True).changes
    assert {key: str(value) for key, value in {
        "set": row["set"],
        "kernels": report.summary["kernels"],
        "warps": sum(kernel.warps for kernel in kernels),
        "warp_instructions": sum(kernel.warp_instructions for kernel in kernels),
        "thread_instructions": sum(kernel.thread_instructions for kernel in kernels),
        "post_exit_kernels": len(counted(report, "post-exit")),
        "post_exit_warps": sum(counted(report, "post-exit")),
        "lines_after_last_exit": sum(
            change.removed for change in dropped if change.rule == "post-exit"
        ),
        "zero_mask_exits": sum(counted(report, "zero-mask-exit")),
        "warps_without_exit": sum(counted(report, "missing-exit")),
    }.items()} == row  # fmt: skip
    unrunnable = UNSET | {"no-release", "unsupported-arch", "doubled-ldgsts"}
    assert set(rules_of(report)) <= unrunnable | {"post-exit", "missing-exit"}
    assert report.folders[0].runs_on == [] or unrunnable.isdisjoint(rules_of(report))


@pytest.mark.parametrize(
    ("name", "errors", "others"),
    [
        (
            "zoo/grouped",
            UNSET | {"no-release"},
            {"unaligned-memcpy", "trailing-memcpy", "barrier-id"},
        ),
        ("zoo-lineinfo/grouped", UNSET | {"no-release", "doubled-ldgsts"}, set()),
        ("zoo-core/grouped", UNSET | {"no-release", "bad-instruction", "doubled-ldgsts"}, set()),
        ("zoo-window/grouped", UNSET | {"missing-exit"}, set()),
        ("llm/grouped", UNSET | {"no-release"}, {"unsupported-format"}),
        ("ada-pair", {"unsupported-arch"}, set()),
        ("raw-pascal", {"not-grouped"}, set()),
        ("raw-fork", {"not-grouped"}, set()),
        ("not-a-trace", {"bad-header"}, {"bad-list-line"}),
    ],
)
def test_each_set_gives_what_its_description_says(shared, name, errors, others):
    report = api.check(shared(name))
    assert set(rules_of(report)) == errors
    assert others <= {finding.rule for finding in report.findings}


def test_two_gpus_get_a_verdict_each(shared):
    report = api.check(shared("two-gpus"))
    assert [verdict.ok for verdict in report.folders] == [False, True, True]
    assert rules_of(report) == ["missing-kernel"] * 2
    assert "GPU_0/" in report.findings[0].message


def test_zoo_aborts_release_2_in_its_sixth_kernel(shared):
    findings = api.check(shared("zoo/grouped"), sim="2.0", select=["barrier-id"]).findings
    assert [(finding.file[:9], finding.severity) for finding in findings] == [
        ("kernel-6-", "error")
    ]


def test_torch_linear_is_reported_as_one_entry(shared, cli):
    output = cli("check", shared("torch-linear"), status=1).stdout
    assert output.count("error: post-exit") == 1 and "20 times in 20 files" in output
    assert output.index("kernel-7.traceg:149") < output.index("kernel-12.traceg:149")
    for text in (
        "at::native::reduce_kernel",
        "> 149 | ba20 000000ff 0 EXIT",
        "active.any() == false",
    ):
        assert text in output
    assert "note: zero-mask-exit, 360 times in 30 files\n" in output


def test_narrowing_changes_twenty_masks_and_no_other_byte(shared, shared_copy):
    folder = shared_copy("torch-linear")
    api.repair(folder)
    differences = [
        (old, new)
        for path in shared("torch-linear").iterdir()
        for old, new in zip(
            path.read_bytes().split(b"\n"),
            (folder / path.name).read_bytes().split(b"\n"),
            strict=True,
        )
        if old != new
    ]
    assert len(differences) == 20
    assert all(
        new == old.replace(b" 000000ff 0 EXIT", b" 000000fe 0 EXIT") for old, new in differences
    )


@pytest.mark.parametrize("flags", [[], ["--drop-after-exit"]])
def test_torch_linear_is_repaired_once_and_undone(shared_copy, cli, flags):
    folder = shared_copy("torch-linear")
    before = snapshot(folder, backups=True)
    output = cli("repair", folder, *flags, status=0).stdout
    assert ("390 instructions removed, 20 stores lost" in output) == bool(flags)
    cli("check", folder, status=0)
    repaired = snapshot(folder, backups=True)
    cli("repair", folder, *flags, status=0)
    assert snapshot(folder, backups=True) == repaired
    cli("undo", folder, status=0)
    assert snapshot(folder, backups=True) == before


@pytest.mark.parametrize("name", TRUNCATED_SETS)
def test_a_crash_leaves_one_finding_and_two_kernels(shared_copy, name):
    folder = shared_copy(f"{name}/grouped")
    findings = api.check(folder).findings
    third = [finding.rule for finding in findings if finding.file.startswith("kernel-3")]
    assert third == ["truncated-kernel"]
    assert api.repair(folder, infer_header=TRUE_VERSION).ok and api.check(folder).ok
    assert [name[:8] for name in listed_kernels(folder)] == ["kernel-1", "kernel-2"]


@pytest.mark.parametrize("name", TRUNCATED_SETS)
def test_a_truncated_raw_kernel_is_named_and_salvaged(shared_copy, name):
    folder = shared_copy(f"{name}/raw")
    for report in (api.check(folder), api.process(folder).report):
        assert truncated_kernels(report) == ["kernel-3"]
    assert len(listed_kernels(folder)) == 2 and set(rules_of(api.check(folder))) == UNSET
    result = api.process(folder, salvage=True)
    assert result.ok and len(listed_kernels(folder)) == 3
    assert set(rules_of(api.check(folder))) == UNSET
    assert 0.1 < max(change.share or 0 for change in result.changes) < 0.2


def test_the_crashed_fixture_is_named_and_salvaged(tmp_path):
    folder = shutil.copytree(FIXTURES / "crashed", tmp_path / "crashed")
    for report in (api.check(folder), api.process(folder).report):
        assert truncated_kernels(report) == ["kernel-3"]
    assert len(listed_kernels(folder)) == 2 and api.check(folder).ok
    assert api.process(folder, salvage=True).ok
    assert len(listed_kernels(folder)) == 3 and api.check(folder).ok


@pytest.mark.parametrize("name", ["v6-fault-early/raw", "v6-fault-early/grouped"])
def test_a_gpu_fault_costs_only_its_kernel(shared_copy, name):
    folder = shared_copy(name)
    assert truncated_kernels(api.check(folder)) == ["kernel-2"]
    assert api.repair(folder).ok and api.check(folder, sim="2.0").ok
    assert [name[:8] for name in listed_kernels(folder)] == ["kernel-1"]


def test_narrowing_changes_one_mask_of_the_reduction(shared, shared_copy):
    folder = shared_copy("reduce/grouped")
    assert set(rules_of(api.repair(folder).report)) == UNSET
    (name,) = listed_kernels(folder)
    before = text_of(shared("reduce/grouped") / name).splitlines()
    after = text_of(folder / name).splitlines()
    ((old, new),) = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
    assert b" EXIT " in old
    assert int(old.split()[1], 16) == int(new.split()[1], 16) + 1


@pytest.mark.parametrize(
    "name", ["zoo-window/grouped", "zoo-window/raw", *(f"{n}/grouped" for n in TRUNCATED_SETS)]
)
def test_salvage_keeps_every_kernel(shared_copy, name):
    folder = shared_copy(name)
    result = api.repair(folder, salvage=True, infer_header=TRUE_VERSION)
    assert result.ok and api.check(folder).ok
    assert len(listed_kernels(folder)) == (11 if "zoo" in name else 3)
    assert sum(change.invented for change in result.changes) >= 93


@pytest.mark.parametrize("memory", ["512M", "16K"])
@pytest.mark.parametrize("name", ["reduce", "mlp", "zoo", "zoo-plain", "zoo-range", "llm-raw"])
def test_grouping_gives_upstreams_bytes(shared, tmp_path, name, memory):
    memory = "4M" if (name, memory) == ("llm-raw", "16K") else memory
    assert api.process(shared(f"{name}/raw"), output=tmp_path, memory=memory).ok
    for path in shared(f"{name}/grouped").iterdir():
        assert text_of(tmp_path / path.name) == text_of(path), path.name


@pytest.mark.parametrize("memory", ["512M", "16K"])
def test_grouping_version_6_gives_the_text_of_upstreams_tracez(shared, tmp_path, memory):
    assert api.process(shared("v6-range/raw"), output=tmp_path, memory=memory, to="tracez").ok
    names = listed_kernels(shared("v6-range/grouped"))
    assert listed_kernels(tmp_path) == names
    for name in names:
        assert decoded(tmp_path / name) == decoded(shared("v6-range/grouped") / name), name


def test_grouping_keeps_the_needed_waits_that_upstream_deletes(shared, tmp_path):
    assert api.process(shared("v6-lanes/raw"), output=tmp_path, to="tracez").ok
    (name,) = listed_kernels(tmp_path)
    ours, upstreams = decoded(tmp_path / name), decoded(shared("v6-lanes/grouped") / name)
    assert "Dropped 23 TRYWAIT" in shared("v6-lanes/post.log").read_text()
    assert ours.count(b"TRYWAIT") - upstreams.count(b"TRYWAIT") == 23
    assert ours.count(b"\n") - upstreams.count(b"\n") == 23


@pytest.mark.parametrize("memory", ["512M", "16K"])
@pytest.mark.parametrize(("name", "complete"), [("ada-pair", 1), ("opacus-tail", 29)])
def test_grouping_gives_the_bytes_of_public_traces(shared, tmp_path, name, complete, memory):
    shutil.copytree(
        shared(name), tmp_path / name, ignore=shutil.ignore_patterns("*.traceg*", "*.g")
    )
    assert api.process(tmp_path / name, memory=memory).ok
    same = [
        text_of(path) == text_of(tmp_path / name / path.name)
        for path in shared(name).glob("*.traceg*")
    ]
    assert sum(same) == complete


def test_one_repair_rescues_opacus(shared_copy):
    folder = shared_copy("opacus-tail")
    assert api.repair(folder).ok
    assert len(listed_kernels(folder)) == 134 and api.check(folder, strict=True).ok


@pytest.mark.parametrize("name", ["raw-fork", "raw-pascal"])
def test_one_repair_is_enough(shared_copy, name):
    folder = shared_copy(name)
    assert api.repair(folder).ok and api.check(folder).ok


@pytest.mark.parametrize("name", ["zoo-core/grouped", "zoo-core/raw"])
def test_one_repair_removes_the_core_columns(shared_copy, name):
    folder = shared_copy(name)
    api.repair(folder, infer_header=TRUE_VERSION)
    assert rules_of(api.check(folder)) == ["barrier-id"]


def test_simulated_cases_fail_where_the_simulators_did(shared):
    rows = table(shared("simulated/outcomes.tsv"))
    assert len(rows) == 106
    for row in rows:
        failed = row["exit_status"] != "0" or row["case"] == "k7-delisted"
        for sim in [None, "1.2"] if row["simulator"] == "1.2" else ["dev25"]:
            errors = set(rules_of(api.check(shared(f"simulated/{row['case']}"), sim=sim)))
            ran_short = sim == "dev25" and errors <= {"missing-exit", "lane-range"}
            assert bool(errors) == failed or (ran_short and not failed), (row["case"], sim)


@pytest.mark.parametrize("name", ["llm/grouped", "torch-training"])
def test_every_launch_gets_a_kind(shared, name):
    kinds = {kernel.short_name: kernel.kind for kernel in api.stats(shared(name)).kernels}
    assert None not in kinds.values()
    for part, kind in [
        ("nvjet", "matrix product"),
        ("sdpa", "attention"),
        ("reduce_kernel", "reduction"),
    ]:
        assert {found for name, found in kinds.items() if part in name} <= {kind}


def test_a_training_step_is_pointed_out(shared):
    assert api.stats(shared("torch-training")).repeat == api.Repeat(11, 100, "1-11")


def test_the_post_exit_reproducer_is_small_and_has_that_error_alone(shared, tmp_path):
    api.select(shared("torch-training"), tmp_path, reproduce="post-exit")
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 20_000
    assert rules_of(api.check(tmp_path)) == ["post-exit"]


@pytest.mark.parametrize(
    "name", ["v6-mlp/grouped", "rodinia-bfs", "two-gpus/GPU_0", "vectoradd-pascal"]
)
def test_a_valid_set_stays_valid_and_comes_back(shared, tmp_path, name):
    for number, filters in enumerate(
        [{"blocks": 1}, {"blocks": 5, "unique": True}, {"kernels": "1"}]
    ):
        api.select(shared(name), tmp_path / str(number), **filters)
        assert api.check(tmp_path / str(number)).ok
    for container in ("xz", "tracez"):
        api.convert(shared(name), tmp_path / container, to=container)
        assert api.check(tmp_path / container).ok
        api.convert(tmp_path / container, tmp_path / f"{container}-text", to="text")
        for path in shared(name).glob("*.traceg*"):
            assert (
                tmp_path / f"{container}-text" / path.name.removesuffix(".xz")
            ).read_bytes() == text_of(path)
