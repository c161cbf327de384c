"""Each case of rule_cases.py through check, repair and undo."""

import lzma
import shlex

import pytest
from rule_cases import ADD, AMPERE, ASYNC_COPY, CASES, K1, SHARED_HALF, SOUND, THREE_BLOCKS, around

from tracefix import api
from tracefix.rules.registry import BUILT_IN, CAUSES
from tracefix.simulators.releases import RELEASES
from traces import POST_EXIT_WARP, SOUND_WARP, folder, kernel, snapshot, text_of

DAMAGED = [case for case in CASES if case.severity]
REPAIRED = [case for case in CASES if case.repair_flags is not None]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


def verdicts(report):
    return sorted(f"{finding.severity} {finding.rule}" for finding in report.findings)


def test_every_rule_has_a_damaged_case_and_a_near_miss():
    # A plug-in's failure needs no particular trace.
    rules = {rule.name for rule in BUILT_IN} - {"plugin-error"}
    assert {case.rule for case in DAMAGED} == rules
    assert {case.rule for case in CASES if not case.severity} == rules
    assert len({case.id for case in CASES}) == len(CASES)


def test_every_cause_has_a_case():
    covered = {(case.cause, case.rule) for case in CASES if case.cause}
    assert covered == {(name, cause.rule) for name, cause in CAUSES.items()}


@each(CASES)
def test_check(case, tmp_path):
    path = case.write(tmp_path)
    report = api.check(path, sim=case.sim, gpu_config=case.gpu_config(tmp_path))
    own = [f"{case.severity} {case.rule}"] if case.severity else []
    assert verdicts(report) == sorted([*own, *case.also]), report.findings
    for finding in (finding for finding in report.findings if finding.rule == case.rule):
        assert finding.fix == (None if case.fix is None else f"tracefix repair {case.fix}".strip())
        assert case.count in (None, finding.count)
        if case.cause:
            assert any(str(each) in finding.simulator for each in CAUSES[case.cause].symptoms)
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
        assert text_of(path / name) == (text.encode() if isinstance(text, str) else text)
    assert verdicts(api.check(path, sim=sim)) == sorted(case.left)

    repaired = snapshot(path, backups=True)
    cli("repair", path, *flags, status=0)
    assert snapshot(path, backups=True) == repaired
    cli("undo", path, status=0)
    assert snapshot(path) == before


@each([case for case in DAMAGED if case.fix is not None])
def test_the_fix_suggested_for_each_release_cures_the_error(case, tmp_path, cli):
    path, tried = case.write(tmp_path), {case.fix} if case.repair is None else set()
    for sim in (None, *RELEASES):
        for finding in api.check(path, sim=sim).findings:
            flags = (finding.fix or "").removeprefix("tracefix repair").strip()
            if finding.severity == "error" and finding.fix and flags not in tried:
                # Damage is mended alike for every release, so once is enough.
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


@pytest.mark.parametrize("layout", ["1.2", "3", "6"])
@pytest.mark.parametrize("form", ["text", "text in xz", "xz"])
def test_a_cut_at_any_byte_is_truncation_and_nothing_else(layout, form, tmp_path):
    whole = kernel([[SOUND_WARP[3:], POST_EXIT_WARP[1:]]] * 2, layout=layout)
    data = lzma.compress(whole, preset=0) if form == "xz" else whole[: -len("\n")]
    cuts = [data[:size] for size in range(len(data))]
    if form == "text in xz":
        cuts = [lzma.compress(cut, preset=0) for cut in cuts[::7]]
    path = folder(tmp_path, *cuts)
    if form != "text":
        for file in path.glob("*.traceg"):
            file.rename(f"{file}.xz")
        listing = path / "kernelslist.g"
        listing.write_text(listing.read_text().replace("\n", ".xz\n"))
    findings = api.check(path, jobs=1).findings
    assert [each for each in findings if each.rule != "truncated-kernel"] == []
    assert len({each.file for each in findings if each.severity == "error"}) == len(cuts)


def test_the_fix_of_a_cut_at_any_byte_cures_it(tmp_path):
    cuts = [THREE_BLOCKS[:size] for size in range(400, len(THREE_BLOCKS) - 1, 3)]
    path = folder(tmp_path, *cuts, SOUND)
    fixes = {each.file: each.fix for each in api.check(path, jobs=1).findings}
    left = api.repair(path, salvage=True, jobs=1).report.findings
    assert {each.file for each in left} == {
        name for name in fixes if "--salvage" not in fixes[name]
    }


def test_relabelling_is_refused_for_an_opcode_that_the_table_lacks(tmp_path):
    path = folder(
        tmp_path, kernel([[["0000 ffffffff 0 ELECT 0 0", *SOUND_WARP]]], binary_version=90)
    )
    result = api.repair(path, relabel=86, sim="1.3")
    assert not result.written
    assert "lacks ELECT" in result.report.notices[0]


def test_a_lossy_repair_says_what_it_cost(tmp_path):
    path = folder(tmp_path, kernel([[POST_EXIT_WARP] * 2]))
    (change,) = api.repair(path, drop_after_exit=True).changes
    assert (change.count, change.removed, change.stores) == (2, 6, 2)
    assert change.accuracy


def test_insts_is_recounted_after_more_edits_than_are_held(tmp_path):
    path = folder(tmp_path, around(*[SHARED_HALF, ASYNC_COPY, ADD] * 5000, **AMPERE))
    assert api.repair(path, sim="1.3").ok
    assert text_of(path / K1) == around(*[ASYNC_COPY, ADD] * 5000, **AMPERE)
