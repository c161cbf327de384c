"""Every spelling that the simulator reads alike gives the same results as the tracer's."""

import pytest

from tests.support.cases import around, swap
from tests.support.strategies import RESPELLINGS, respelled
from tests.support.traces import VARIED_WARP as WARP
from tests.support.traces import folder, kernel, raw_kernel, rules_of
from tracefix import api

POST_EXIT = [WARP[0], "0008 ffffffff 0 EXIT 0 0", *WARP[1:]]
USUAL = kernel([[WARP] * 2] * 2, layout="5")
each_spelling = pytest.mark.parametrize("name", RESPELLINGS)


def meaning(path):
    """The counts of a folder's kernel, and what `show` makes of its last warp."""
    (counts,) = api.stats(path).kernels
    view = api.show(path / counts.file, block=(counts.grid[0] - 1, 0, 0), warp=1, context=20)
    lines = [(line.text, line.mask) for line in view.lines]
    return counts.warp_instructions, counts.thread_instructions, counts.mix, lines


def is_clean(path, sim="1.3"):
    return all(finding.severity == "note" for finding in api.check(path, sim=sim).findings)


@each_spelling
def test_it_is_valid_and_means_the_same(name, tmp_path, cli):
    text = respelled(USUAL, name)
    assert text != USUAL
    path, expected = folder(tmp_path / "other", text), meaning(folder(tmp_path / "usual", USUAL))
    assert is_clean(path)
    assert meaning(path) == expected
    cli("convert", path, "--to", "tracez", "-o", tmp_path / "tracez", status=0)
    assert meaning(tmp_path / "tracez") == expected
    cli("select", path, "--blocks", "1", "-o", tmp_path / "some", status=0)
    assert is_clean(tmp_path / "some")


@each_spelling
@pytest.mark.parametrize("flags", [[], ["--drop-after-exit"]])
def test_it_is_repaired_alike(name, flags, tmp_path, cli):
    faulty = kernel([[WARP, POST_EXIT]], layout="5")
    usual = folder(tmp_path / "usual", faulty)
    other = folder(tmp_path / "other", respelled(faulty, name))
    for path in (usual, other):
        cli("repair", path, *flags, status=0)
    assert meaning(other) == meaning(usual)


@pytest.mark.parametrize(
    "name",
    [
        *("short PCs", "short masks", "masks of -1", "0x before PCs and masks", "tabs"),
        "no blank after a count",
    ],
)
def test_it_is_grouped(name, tmp_path):
    copy = "0028 00000001 0 LDGSTS.E 2 R2 R4 4 2 0x7f0000001000"
    raw = raw_kernel([[[*WARP[:3], copy, copy, *WARP[3:]]] * 2], "5", binary_version=80)
    paths = [
        folder(tmp_path / str(number), text, suffix=".trace")
        for number, text in enumerate([raw, respelled(respelled(raw, "short PCs"), name)])
    ]
    for path in paths:
        api.process(path)
        assert is_clean(path)
    assert meaning(paths[0]) == meaning(paths[1])


@pytest.mark.parametrize(
    "line",
    ["1 R2 MOV MOV 0 0 0 ", "1 R2 MOV 0 0 ", "1 R2 MOV 0 0 1.5 ", "1 R2 MOV 0 0 0x10 "],
)
def test_a_tolerated_flaw_stays_a_warning_after_a_substitution(line, tmp_path):
    path = folder(tmp_path, around(f"0010 ffffffff {line}", layout="5"))
    assert api.repair(path, substitute={"MOV": "IADD"}).ok
    assert b"R2 IADD" in (path / "kernel-1.traceg").read_bytes()
    assert [(each.rule, each.severity) for each in api.check(path).findings] == [
        ("bad-instruction", "warning"),
        ("modified-kernel", "note"),
    ]


@pytest.mark.parametrize(
    "rest",
    [
        "1 R2 MOV 1 R1 ",
        "1 R2 LDG.E 1 R1 4 1 0x7f0000001000 1 ",
        "1 R2 LDG.E 1 R1 4 2 0x7f0000001000 4 ",
        "1 R2 LDG.E 1 R1 4 0 0x7f0000001000 0 0x7f0000001004 ",
        "1 R2 LDG.E 1 R1 4 0 0x10 0x10 0x14 0 ",
        "0 BAR.SYNC 0 0 0x1 ",
    ],
)
def test_a_line_that_may_have_lost_its_meaning_is_an_error(rest, tmp_path):
    assert not api.check(folder(tmp_path, around(f"0010 00000003 {rest}", layout="5"))).ok


def test_a_short_line_shows_that_a_kernel_without_exits_may_be_truncated(tmp_path):
    text = kernel([[[*WARP[:4], "0ff0 ffffffff 1 R2 MOV 0 0 "]]], layout="5")
    assert not api.check(folder(tmp_path, text), sim="dev25").ok


def test_a_generated_kernel_without_exits_may_have_hex_immediates(tmp_path):
    text = kernel([[[*WARP[:4], "0ff0 ffffffff 1 R2 MOV 0 0 0x10 "]]], layout="5")
    assert api.check(folder(tmp_path, text), sim="dev25").ok


@pytest.mark.parametrize("sim", ["1.3", "dev25"])
@pytest.mark.parametrize("tail", ["", " ", " -"])
def test_an_exit_that_ends_early_as_the_last_line_of_its_warp_is_an_error(tail, sim, tmp_path):
    text = swap(kernel(layout="5"), "EXIT 0 0 0 \n\n", f"EXIT 0 0{tail}\n\n")
    assert rules_of(api.check(folder(tmp_path, text), sim=sim)) == ["bad-instruction"]


def test_a_file_that_ends_anywhere_in_its_last_warp_is_truncated(tmp_path):
    text = kernel([[WARP]], layout="5")
    for end in range(text.index(b"insts"), text.index(b"#END_TB")):
        report = api.check(folder(tmp_path, text[:end]), sim="dev25", jobs=1)
        assert rules_of(report) == ["truncated-kernel"], text[:end]


@pytest.mark.parametrize("tail", ["", " ", " -"])
def test_salvage_completes_an_exit_at_which_the_raw_file_was_truncated(tail, tmp_path):
    text = kernel([[WARP, WARP[:2]]], layout="5").replace(b"\n\n#BEGIN_TB", b"\n#BEGIN_TB")
    path = folder(tmp_path, swap(text, "EXIT 0 0 0 \n\n", f"EXIT 0 0{tail}\n\n"))
    assert rules_of(api.check(path)) == ["truncated-kernel"]
    api.repair(path, salvage=True)
    assert rules_of(api.check(path)) == rules_of(api.check(path), "warning") == []
    assert f"{WARP[-1]} 0 \n".encode() in (path / "kernel-1.traceg").read_bytes()
