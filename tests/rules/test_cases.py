"""Each case in tests/rules/cases goes through check, repair and undo."""

import shlex

import pytest

from tests.rules.cases import CASES
from tests.support.traces import rules_of, snapshot, text_of, without_marks
from tracefix import api
from tracefix.rules.registry import BUILT_IN, CAUSES
from tracefix.simulators.releases import RELEASES

DAMAGED = [case for case in CASES if case.severity]
REPAIRED = [case for case in CASES if case.repair_flags is not None]
ALTERING_FLAGS = {
    "--drop-after-exit",
    "--infer-header",
    "--pad-odd-warps",
    "--relabel",
    "--salvage",
    "--set-header",
    "--substitute",
}


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


def verdicts(report, case):
    """Return the findings, without the notes that many cases of other rules would have to list."""
    common = {"note odd-warp", "note modified-kernel"} - {f"note {case.rule}"}
    found = (f"{finding.severity} {finding.rule}" for finding in report.findings)
    return sorted(verdict for verdict in found if verdict not in common)


def test_every_rule_has_a_damaged_case_and_a_near_miss():
    # A plug-in's failure needs no particular trace.
    rules = {rule.name for rule in BUILT_IN} - {"plugin-error"}
    assert {case.rule for case in DAMAGED} == rules
    assert {case.rule for case in CASES if not case.severity} == rules
    assert len({case.id for case in CASES}) == len(CASES)


def test_every_cause_has_a_case():
    covered = {(case.cause, case.rule) for case in CASES if case.cause}
    # It takes millions of lines, so test_synchronisation.py lowers the limit instead.
    covered.add(("unchecked-waits", "sync-deadlock"))
    assert covered == {(cause.name, rule.name) for rule in BUILT_IN for cause in rule.causes}


@each(CASES)
def test_check(case, tmp_path):
    path = case.write(tmp_path)
    report = api.check(path, sim=case.sim, gpu_config=case.gpu_config(tmp_path))
    own = [f"{case.severity} {case.rule}"] if case.severity else []
    assert verdicts(report, case) == sorted([*own, *case.also]), report.findings
    for finding in (finding for finding in report.findings if finding.rule == case.rule):
        assert finding.fix == (None if case.fix is None else f"tracefix repair {case.fix}".strip())
        assert case.count in (None, finding.count)
        if case.cause:
            assert any(
                symptom.description in finding.simulator for symptom in CAUSES[case.cause].symptoms
            )
        if case.at:
            lines = text_of(path / finding.file).decode().split("\n")
            assert lines[finding.line - 1].startswith(case.at)


@each(REPAIRED)
def test_repair_and_undo(case, tmp_path, cli):
    path, flags = case.write(tmp_path), case.repair_flags
    sim = flags[flags.index("--sim") + 1] if "--sim" in flags else None
    before = snapshot(path)
    cli("repair", path, *flags, "--dry-run", status=0)
    assert snapshot(path, backups=True) == before

    cli("repair", path, *flags, status=0)
    for name, text in case.after.items():
        expected = text.encode() if isinstance(text, str) else text
        assert without_marks(text_of(path / name)) == expected
    report = api.check(path, sim=sim)
    assert verdicts(report, case) == sorted(case.left)
    if ALTERING_FLAGS.intersection(flags) and "--drop-broken" not in flags:
        assert "modified-kernel" in rules_of(report, "note")
    elif not flags:
        assert "modified-kernel" not in rules_of(report, "note")

    repaired = snapshot(path, backups=True)
    cli("repair", path, *flags, status=0)
    assert snapshot(path, backups=True) == repaired
    cli("undo", path, status=0)
    assert snapshot(path) == before


@each([case for case in DAMAGED if case.fix is not None])
def test_the_fix_suggested_for_each_release_repairs_the_error(case, tmp_path, cli):
    path, tried = case.write(tmp_path), {case.fix} if case.repair is None else set()
    for sim in (None, *RELEASES):
        for finding in api.check(path, sim=sim).findings:
            flags = (finding.fix or "").removeprefix("tracefix repair").strip()
            if finding.severity == "error" and finding.fix and flags not in tried:
                # Damage is repaired alike for every release, so once is enough.
                tried |= {flags, *(flags.replace(f" {sim}", f" {other}") for other in RELEASES)}
                copy = case.write(tmp_path / str(len(tried)))
                cli("repair", copy, *shlex.split(flags))
                left = api.check(copy, sim=sim).findings
                assert finding.message not in [each.message for each in left], finding.fix
    assert tried


@each([case for case in CASES if case.fix != "" and case.repair is None])
def test_a_plain_repair_drops_and_invents_nothing(case, tmp_path):
    changes = api.repair(case.write(tmp_path), dry_run=True).changes
    assert [each for each in changes if each.removed or each.invented or each.accuracy] == []
