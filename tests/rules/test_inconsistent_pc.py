"""`inconsistent-pc` is silent on what tracefix writes, and finds a line in any part of a file."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rules.cases.inconsistent_pc import LONG, changed
from tests.support.traces import folder, kernel
from tracefix import api
from tracefix.checker import parts

CODE, EXIT = LONG[:-1], "0160 ffffffff 0 EXIT 0 0"


def last_warp_has(usual, line):
    return [[*CODE, f"0150 {text}", EXIT] for text in (usual, usual, line)]


# The warps of a kernel, and the flags of a repair that rewrites only some lines of a PC.
REPAIRS = {
    "NOPs with the PC of a warp's last line": ([LONG, LONG, LONG[1:]], "--pad-odd-warps"),
    "an EXIT with another line's PC": ([LONG, LONG, LONG[:4]], "--salvage"),
    "an empty warp": ([LONG, LONG, []], "--salvage"),
    "a substitution": ([LONG] * 3, "--substitute FADD=FMUL"),
    "one misaligned signed byte": (
        last_warp_has(*(f"00000001 1 R2 LDL.S8 1 R1 4 2 0xfffc0{n}" for n in (0, 1))),
        "",
    ),
    "one wide load with active lanes": (
        last_warp_has(
            "00000000 1 R2 LDG.E.256 1 R1 32 1 0x0 0",
            "ffffffff 1 R2 LDG.E.256 1 R1 32 1 0x7f0000001000 32",
        ),
        "--salvage",
    ),
}


@pytest.mark.parametrize("name", REPAIRS)
def test_it_is_silent_after_a_repair(name, tmp_path, cli):
    warps, flags = REPAIRS[name]
    text = kernel([warps])
    path = folder(tmp_path, text)
    cli("repair", path, "--sim", "dev25", *flags.split(), status=0)
    assert (path / "kernel-1.traceg").read_bytes() != text
    assert {finding.severity for finding in api.check(path, sim="dev25").findings} <= {"note"}


@pytest.mark.parametrize("block", range(4))
@pytest.mark.parametrize("jobs", [1, 3])
def test_each_block_may_be_a_part_of_its_own(block, jobs, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MIN_PART_BYTES", 500)
    blocks = [[LONG]] * 4
    blocks[block] = [changed(LONG, "2 R6 R1", "2 R6 R9")]
    text = kernel(blocks)
    with ThreadPoolExecutor(jobs) as executor:
        (finding,) = api.check(folder(tmp_path, text), jobs=jobs, executor=executor).findings
    assert finding.rule == "inconsistent-pc"
    assert b"2 R6 R9" in text.split(b"\n")[finding.line - 1]
