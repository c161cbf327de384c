"""The functions of the API take what their commands take."""

import pytest

from tests.support.cases import VOLTA
from tests.support.traces import (
    POST_EXIT_WARP,
    VALID_WARP,
    folder,
    kernel,
    listed_kernels,
    one_warp,
    rules_of,
    without_marks,
)
from tracefix import api


def test_stats_sums_by_name_and_keeps_the_top(tmp_path):
    path = folder(
        tmp_path, kernel(name="a"), kernel([[VALID_WARP]] * 3, name="b"), kernel(name="a")
    )
    by_name = api.stats(path, by_name=True).kernels
    assert [(row.name, row.launches, row.warps) for row in by_name] == [("b", 1, 3), ("a", 2, 2)]
    assert [row.file for row in api.stats(path, top=1).kernels] == ["kernel-2.traceg"]
    with pytest.raises(api.TracefixError, match="--top"):
        api.stats(path, top=0)


@pytest.mark.parametrize("substitute", [{"FADD": "FMUL"}, ["FADD=FMUL"], "FADD=FMUL"])
def test_a_substitution_in_any_form(substitute, tmp_path):
    api.repair(folder(tmp_path, kernel()), substitute=substitute)
    assert without_marks((tmp_path / "kernel-1.traceg").read_bytes()) == kernel().replace(
        b"FADD", b"FMUL"
    )


def test_a_substitution_without_its_replacement_is_refused(tmp_path):
    with pytest.raises(api.TracefixError, match="OLD=NEW"):
        api.repair(folder(tmp_path, kernel()), substitute=["FADD"])


def test_one_string_stands_for_a_sequence(tmp_path):
    path = folder(tmp_path / "traces", one_warp(POST_EXIT_WARP, shmem=200_000))
    config, plugin = tmp_path / "gpgpusim.config", tmp_path / "mine.py"
    config.write_text("".join(f"{key} {value}\n" for key, value in VOLTA.items()))
    plugin.write_text("from tracefix.api import Rule\nclass Mine(Rule):\n    name = 'mine'\n")
    assert rules_of(api.check(path, select="post-exit", gpu_config=config)) == ["post-exit"]
    assert rules_of(api.check(path, ignore="post-exit", gpu_config=str(config))) == ["does-not-fit"]
    assert api.check(path, plugins=plugin).findings[0].fix == f"tracefix repair --plugin {plugin}"
    assert api.rules("mine", plugins=str(plugin))[0].name == "mine"


def test_one_string_stands_for_a_sequence_in_exports_and_header_repairs(tmp_path):
    path = folder(tmp_path / "traces", kernel(name="add"), kernel([[VALID_WARP]] * 2, name="dad"))
    assert api.show(path / "kernel-2.traceg", block="1,0,0").block == (1, 0, 0)
    # Letter by letter, each of these would match both kernels.
    api.select(path, tmp_path / "named", name="add")
    api.select(path, tmp_path / "others", exclude="add")
    assert listed_kernels(tmp_path / "named") == ["kernel-1.traceg"]
    assert listed_kernels(tmp_path / "others") == ["kernel-2.traceg"]
    api.repair(path, relabel="70=75", set_header="nregs=32")
    with api.open_kernel(path / "kernel-1.traceg") as repaired:
        assert (repaired.header.binary_version, repaired.header.nregs) == (75, 32)


def test_one_string_stands_for_a_sequence_in_a_plug_in(tmp_path):
    assert api.Problem("wrong", releases="1.2").releases == ("1.2",)
    with api.open_kernel(folder(tmp_path, kernel()) / "kernel-1.traceg") as opened:
        line = next(opened.instructions(next(opened.warps())))
    assert line.with_registers("R12", "R3 R4") == b"0000 ffffffff 1 R12 MOV 2 R3 R4 0 \n"


def test_only_a_near_name_is_suggested():
    with pytest.raises(api.TracefixError, match="did you mean 'post-exit'"):
        api.rules("postexit")
    with pytest.raises(api.TracefixError, match=r"'p' is not a rule$"):
        api.rules("p")
