"""The suggested commands end in a clean folder or an error without a repair, and never loop."""

import pytest

from tests.support.cases import AMPERE, ASYNC_COPY, PACK, around, row
from tests.support.suggestions import follow_suggestions
from tests.support.traces import VALID, VALID_WARP, folder, kernel, one_warp, snapshot
from tracefix import api

SIMS = [None, "1.2", "1.3", "dev25", "2.0"]
# Each set, with the releases for which no repair exists. tools/follow_suggestions.py takes any set.
SETS = {
    "reduce/raw": [],
    "zoo/grouped": [None, "2.0"],
    "zoo-window/grouped": [],
    "v6-fault-early/raw": [],
    "v6-lanes/grouped": SIMS,
    "v6-two-contexts/grouped": ["1.2", "1.3", "dev25"],
    "ada-pair": [],
    "raw-fork": [],
}


@pytest.mark.parametrize("sim", SIMS)
@pytest.mark.parametrize("name", SETS)
def test_following_the_suggestions_on_a_real_set(shared_copy, cli, name, sim):
    path = shared_copy(name)
    report, _ = follow_suggestions(path, sim)
    assert report.ok == (sim not in SETS[name])
    if report.ok:
        assert all(verdict.runs_on for verdict in report.folders)
    else:
        flags = ["--sim", sim] if sim else []
        assert "no repair exists" in cli("check", path, *flags, status=1).stdout


def fixes(path, **options):
    return {finding.fix for finding in api.check(path, **options).findings if finding.fix}


def test_relabelling_a_tree_touches_only_the_faulty_kernels(tmp_path):
    folder(tmp_path / "volta", VALID)
    mixed = folder(tmp_path / "mixed", VALID, kernel(binary_version=89))
    assert fixes(tmp_path) == {"tracefix repair --relabel 89=86"}
    assert api.repair(tmp_path, relabel="89=86").written == [str(mixed / "kernel-2.traceg")]


@pytest.mark.parametrize("sim", [None, "1.3", "dev25", "2.0"])
def test_no_substitution_is_suggested_that_only_1_2_needs(tmp_path, sim):
    path = folder(tmp_path, around(PACK, ASYNC_COPY.replace("0010", "0020", 1), **AMPERE))
    assert fixes(path, sim=sim) == set()


def test_relabelling_and_all_substitutions_are_one_command(tmp_path):
    lines = ("0010 ffffffff 1 R2 VIADD 1 R1 0", "0010 ffffffff 1 R2 VIMNMX 1 R1 0")
    path = folder(tmp_path, *(around(line, binary_version=90) for line in lines))
    flags = "--relabel 90=86 --substitute VIADD=IADD --substitute VIMNMX=IADD"
    assert fixes(path, sim="1.3") == {f"tracefix repair --sim 1.3 {flags}"}


def test_dropping_is_not_suggested_where_it_would_empty_one_of_the_lists(tmp_path):
    path = folder(tmp_path, VALID)
    (path / "kernel-1-ctx_0xb0.traceg").write_bytes(VALID.replace(b"FADD 2", b"FADD x"))
    (path / "kernelslist_ctx_0xb0.g").write_text("kernel-1-ctx_0xb0.traceg\n")
    before = snapshot(path)
    report, commands = follow_suggestions(path, None)
    assert (report.ok, commands, snapshot(path)) == (False, [], before)


def test_a_note_that_the_settings_make_an_error_has_its_fix(tmp_path):
    (folder(tmp_path, VALID) / "tracefix.yaml").write_text("severity: {odd-warp: error}")
    report, commands = follow_suggestions(tmp_path, "dev25")
    assert report.ok and commands == ["tracefix repair --sim dev25 --pad-odd-warps"]


def test_padding_adds_no_warning_about_the_tracers_count(tmp_path):
    for name, text in row("5,5").items():
        (folder(tmp_path, VALID) / name).write_text(text)
    assert api.repair(tmp_path, pad_odd_warps=True).written
    assert api.check(tmp_path, sim="dev25", strict=True).ok


def test_salvaging_spares_a_generated_kernel_that_the_release_runs(tmp_path):
    generated = one_warp(VALID_WARP[:-1])
    folder(tmp_path, generated, kernel([[VALID_WARP]] * 2, number=2)[:-50], kernel(number=3))
    report, commands = follow_suggestions(tmp_path, "dev25")
    assert report.ok and commands == ["tracefix repair --sim dev25 --salvage"]
    assert (tmp_path / "kernel-1.traceg").read_bytes() == generated


def test_salvaging_repairs_a_kernel_whose_only_exit_was_deleted(tmp_path):
    folder(tmp_path, VALID.replace(f"{VALID_WARP[-1]} \n".encode(), b""))
    report, commands = follow_suggestions(tmp_path, "dev25")
    assert report.ok and commands == ["tracefix repair --sim dev25 --salvage"]


def test_converting_suggests_the_repair_of_a_missing_kernel(tmp_path):
    path = folder(tmp_path / "traces", VALID, listing="kernel-1.traceg\nkernel-2.traceg\n")
    (finding,) = api.convert(path, tmp_path / "converted", to="xz").report.findings
    assert (finding.fix, finding.folder) == ("tracefix repair", str(path))


def rewritten(path, *kernels, sim=None):
    """The suggested commands, and the numbers of the kernels that they change."""
    report, commands = follow_suggestions(folder(path, *kernels), sim)
    assert report.ok
    now = [(path / f"kernel-{n}.traceg").read_bytes() for n in range(1, len(kernels) + 1)]
    return commands, [n + 1 for n, text in enumerate(kernels) if now[n] != text]


@pytest.mark.parametrize(
    ("sim", "faulty", "valid", "pair"),
    [
        ("1.3", around(PACK), around(PACK, **AMPERE), "F2FP=F2F"),
        (
            "1.2",
            around(ASYNC_COPY, **AMPERE),
            around("0010 00000000 0 LDGSTS.E 2 R2 R4 4 1 0x0 0", **AMPERE),
            "LDGSTS=STS",
        ),
    ],
    ids=["another table", "no active lane"],
)
def test_a_substitution_spares_a_valid_kernel_with_that_opcode(tmp_path, sim, faulty, valid, pair):
    command = f"tracefix repair --sim {sim} --substitute {pair} --only-errors"
    assert rewritten(tmp_path / "a", faulty, valid, sim=sim) == ([command], [1])
    plain = api.repair(folder(tmp_path / "b", faulty, valid), sim=sim, substitute=[pair])
    assert len(plain.written) == 2


def test_a_substitution_spares_a_kernel_whose_error_is_about_something_else(tmp_path):
    other = around(PACK, "0020 ffffffff 1 R2 FNEW 1 R1 0", **AMPERE)
    assert rewritten(tmp_path, around(PACK), other, sim="1.3")[1] == [1, 2]
    assert b"F2FP" in (tmp_path / "kernel-2.traceg").read_bytes()


NO_EXIT = one_warp(VALID_WARP[:-1])
SAME_IDS = kernel([[VALID_WARP]] * 2).replace(b"block = 1,0,0", b"block = 0,0,0")


def test_salvaging_spares_a_kernel_with_only_a_warning(tmp_path):
    command = "tracefix repair --salvage --only-errors"
    assert rewritten(tmp_path / "a", NO_EXIT, SAME_IDS) == ([command], [1])
    assert len(api.repair(folder(tmp_path / "b", NO_EXIT, SAME_IDS), salvage=True).written) == 2


def test_salvaging_spares_a_kernel_whose_error_the_settings_lower(tmp_path):
    (tmp_path / "tracefix.yaml").write_text("severity: {missing-exit: warning}")
    truncated = kernel([[VALID_WARP]] * 2)[:-50]
    assert rewritten(tmp_path, truncated, NO_EXIT)[1] == [1]
