"""Inferring and setting the header values that a tracer left uninitialised."""

import pytest

from tests.support.cases import around
from tests.support.traces import folder, kernel, raw_kernel, rules_of, snapshot, without_marks
from tracefix import api

UNSET = {"shmem": 1117701216, "nregs": 0, "binary_version": 0}


def values_of(path):
    lines = (path / "kernel-1.traceg").read_text().splitlines()
    header = dict(line[1:].split(" = ") for line in lines if line.startswith("-"))
    return [int(header[key]) for key in ("shmem", "nregs", "binary version")]


@pytest.mark.parametrize(
    ("line", "shmem", "nregs"),
    [
        ("0010 ffffffff 1 R30 FADD 2 R255 R2 0", 0, 31),
        ("0010 ffffffff 0 STS 2 R2 R3 4 1 0x100 4", 0x100 + 32 * 4, 4),
        ("0010 ffffffff 0 STS 2 R2 R3 4 1 0x400 4", 32 * 4, 4),
        ("0010 00000001 0 STS 2 R2 R3 4 2 0x7f0010000100", 0x104, 4),
        ("0010 00000001 1 R2 LDG.E 1 R3 4 2 0x7f0000001000", 0, 4),
    ],
    ids=["registers", "offsets", "after the reserved bytes", "shared addresses", "global memory"],
)
def test_values_are_inferred_from_what_the_kernel_uses(tmp_path, line, shmem, nregs):
    result = api.repair(folder(tmp_path, around(line, **UNSET)), infer_header=80)
    assert result.ok and values_of(tmp_path) == [shmem, nregs, 80]
    assert "occupancy" in result.changes[0].accuracy


@pytest.mark.parametrize(
    ("version", "sim", "suggested"),
    [(64, None, 90), (128, "1.3", 86), (90, "1.3", 86), (75, None, 75)],
)
def test_the_suggested_version_has_an_opcode_table(tmp_path, version, sim, suggested):
    folder(tmp_path, kernel(nregs=21860, binary_version=version))
    (finding,) = api.check(tmp_path, sim=sim).findings
    assert finding.fix.endswith(f"--infer-header {suggested}")
    assert f"replace {suggested} with its SM" in finding.message
    assert api.repair(tmp_path, sim=sim, infer_header=suggested).ok


def test_inferring_leaves_a_valid_header_alone(tmp_path):
    assert api.repair(folder(tmp_path, kernel(nregs=2)), infer_header=90).written == []


@pytest.mark.parametrize("flags", [{"relabel": 86}, {"set_header": "shmem=0"}])
def test_the_other_values_stay_unset_when_one_is_corrected(tmp_path, flags):
    folder(tmp_path, kernel(shmem=64, nregs=32, binary_version=0))
    assert rules_of(api.repair(tmp_path, **flags).report) == ["implausible-header"]
    assert rules_of(api.check(tmp_path)) == ["implausible-header"]
    assert api.repair(tmp_path, infer_header=86).ok
    assert values_of(tmp_path) == [0, 7, 86]


def test_a_version_may_be_any_integer_type(tmp_path):
    numpy = pytest.importorskip("numpy")
    api.repair(folder(tmp_path, kernel(binary_version=89)), relabel=numpy.int64(86))
    assert values_of(tmp_path)[-1] == 86


def test_a_plain_repair_changes_no_header(tmp_path):
    before = snapshot(folder(tmp_path, kernel(**UNSET)))
    assert not api.repair(tmp_path).ok and snapshot(tmp_path) == before


@pytest.mark.parametrize("flags", [{}, {"infer_header": 86}])
def test_a_dry_run_on_a_raw_kernel_reports_what_a_real_run_leaves(tmp_path, flags):
    folder(tmp_path, raw_kernel(**UNSET), suffix=".trace")
    predicted = rules_of(api.repair(tmp_path, dry_run=True, **flags).report)
    assert predicted == rules_of(api.repair(tmp_path, **flags).report)
    assert predicted == ([] if flags else ["implausible-header"])


def test_known_values_change_no_other_byte(tmp_path):
    folder(tmp_path, kernel(**UNSET))
    api.repair(tmp_path, set_header={"shmem": 512, "nregs": 24, "binary-version": 75})
    text = without_marks((tmp_path / "kernel-1.traceg").read_bytes())
    assert text == kernel(shmem=512, nregs=24, binary_version=75)


@pytest.mark.parametrize(
    "flags",
    [
        ["--set-header", "grid=1"],
        ["--set-header", "nregs=many"],
        ["--set-header", "nregs=999"],
        ["--infer-header", "7"],
        ["--relabel", "89="],
    ],
    ids=" ".join,
)
def test_an_invalid_value_is_refused_before_anything_is_written(cli, tmp_path, flags):
    before = snapshot(folder(tmp_path, kernel(**UNSET)), backups=True)
    assert flags[0] in cli("repair", tmp_path, *flags, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before
