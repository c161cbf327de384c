"""The differential tester in tools/, with shell scripts that stand in for a simulator."""

import json
import random

import pytest

from tests.support.traces import ROOT, VALID_WARP, folder, kernel
from tools.differential import cli, gpu
from tools.differential.meaning import meaning_of
from tools.differential.mutants import KINDS, Mutant, generate
from tools.differential.samples import LIST, Sample, make_samples
from tools.differential.simulator import Simulator
from tools.differential.verdicts import Outcome, compare

KERNEL = "kernel-1.traceg"
ORIGINAL = Sample(gpu.files() | {KERNEL: kernel(), LIST: f"{KERNEL}\n".encode()})
RUNS = """
    echo run >> "$0.runs"
    grep ^kernel "$1" | sed 's/.*/launching kernel name/'
    echo '*** exit detected ***'
"""
ABORTS_ON_FMUL = f"grep -q FMUL {KERNEL} && exit 1"
NEEDS_A_NOP = f"grep -q FMUL {KERNEL} && ! grep -q NOP {KERNEL} && echo deadlock detected && exit 1"


def stand_in(tmp_path, first_line=""):
    script = tmp_path / "simulator.sh"
    script.write_text(first_line + RUNS)
    return f"sh {script}"


def edited(old, new, name=KERNEL):
    assert old in ORIGINAL.files[name]
    return ORIGINAL.with_text(name, ORIGINAL.files[name].replace(old, new))


@pytest.mark.parametrize(
    ("sample", "first_line", "outcome"),
    [
        (edited(b" \n", b"\n"), "", Outcome.AGREED),
        (edited(b"FADD", b"FMUL.X 9"), ABORTS_ON_FMUL, Outcome.AGREED),
        (edited(b"FADD", b"FMUL"), ABORTS_ON_FMUL, Outcome.MISS),
        (edited(b"kernel", b"./kernel", LIST), "", Outcome.AGREED),
        (edited(b"\n", b"\r\n"), "", Outcome.CHANGED_WITH_ERROR),
        (edited(b"FADD", b"FMUL"), "", Outcome.CHANGED_WITHOUT_ERROR),
        (edited(b"# A small", b"A small", gpu.MUTABLE), "", Outcome.FALSE_ALARM),
        (edited(b"FADD", b"FMUL"), NEEDS_A_NOP, Outcome.ODD_WARP),
        (edited(b"FADD", b"FMUL"), "exit 1", Outcome.UNUSABLE),
    ],
)
def test_each_outcome(sample, first_line, outcome, tmp_path):
    simulator = Simulator("dev25", stand_in(tmp_path, first_line), tmp_path / "cache", 10)
    assert compare(Mutant("0-0", "", KERNEL, ORIGINAL, sample), simulator).outcome is outcome


def test_meaning_follows_the_values_and_not_their_spelling():
    same = [(b"0010 ", b"10\t"), (b" 0x7f0000001000", b" 7F0000001000"), (b"id = 1", b"id = 2")]
    other = [(b"1000 4", b"1000"), (b"1 R3", b"1 P3"), (b"nregs = ", b"nregs = 1")]
    assert all(meaning_of(edited(*pair)) == meaning_of(ORIGINAL) for pair in same)
    assert all(meaning_of(edited(*pair)) != meaning_of(ORIGINAL) for pair in other)


def test_a_seed_decides_the_mutants_and_every_kind_occurs(tmp_path):
    source = [folder(tmp_path, kernel([[VALID_WARP] * 2] * 2))]
    mutants = list(generate(source, 5, 200))
    assert {mutant.kind for mutant in mutants} == set(KINDS)
    assert all(mutant.sample != mutant.original for mutant in mutants)
    assert list(generate(source, 5, 10)) == mutants[:10] != list(generate(source, 6, 10))


def test_pieces_of_real_kernels_pass_the_check(tmp_path):
    simulator = Simulator("1.3", stand_in(tmp_path), tmp_path / "cache", 10)
    for sample in make_samples([ROOT / "fixtures" / "mlp"], 3, random.Random(0)):
        verdict = compare(Mutant("0-0", "", LIST, sample, sample), simulator)
        assert verdict.outcome is Outcome.AGREED, verdict


def test_failures_are_kept_and_a_second_run_simulates_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TRACEFIX_SIM_1_3", stand_in(tmp_path))
    source = folder(tmp_path / "traces", kernel())
    arguments = [str(source), "--sim", "1.3", "--count", "12", "--work", str(tmp_path / "work")]
    # The stand-in runs any configuration, so the errors are false alarms.
    arguments += ["--only", "config: byte"]
    assert cli.main(arguments) == 1
    table, runs = capsys.readouterr().out, (tmp_path / "simulator.sh.runs").read_text()
    assert "| **All on 1.3** | 12 |" in table
    reports = list(tmp_path.glob("work/failures-1/false_alarm-*/report.txt"))
    assert reports and all("check: error" in report.read_text() for report in reports)
    assert cli.main([*arguments, "--jobs", "2"]) == 1
    assert (capsys.readouterr().out, (tmp_path / "simulator.sh.runs").read_text()) == (table, runs)


def test_mutants_that_fail_the_simulator_are_saved_with_a_description(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACEFIX_SIM_1_3", stand_in(tmp_path, "grep -q ' 00000000 ' k* && exit 1"))
    source, saved = folder(tmp_path / "traces", kernel()), tmp_path / "saved"
    options = ["--sim", "1.3", "--count", "20", "--only", "kernel: mask", "--save", str(saved)]
    cli.main([str(source), *options, "--work", str(tmp_path / "work")])
    assert 0 < len(list(saved.iterdir())) < 20
    for mutant in saved.iterdir():
        description = json.loads((mutant / "mutant.json").read_text())
        assert (description["kind"], description["simulator"]) == ("kernel: mask", "exit status 1")
        assert b" 00000000 " in (mutant / description["file"]).read_bytes()
        assert b" 00000000 " not in (mutant / "original" / description["file"]).read_bytes()
