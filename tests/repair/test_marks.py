"""A repair that alters what is simulated leaves a mark, which travels with the kernel."""

import pytest

from tests.support.traces import FAULTY, VALID_WARP, folder, kernel, raw_kernel, snapshot
from tracefix import api

DROPPING_PLUGIN = """
from tracefix.api import *

class NoAdditions(Rule):
    "Drops additions."
    name = "addition"

    def check_warp(self, warp, kernel):
        for line in kernel.instructions(warp, containing=b"FADD"):
            yield Problem("an addition", line.place, fix=REPAIR)

    def fix_warp(self, warp, kernel, options):
        for line in kernel.instructions(warp, containing=b"FADD"):
            yield Edit.removing(line, Action("dropped {count} addition{s}"))
"""


def marks(path):
    findings = api.check(path).findings
    return [finding.message for finding in findings if finding.rule == "modified-kernel"]


def test_the_default_repair_leaves_no_mark(tmp_path):
    assert api.repair(folder(tmp_path, FAULTY)).written and marks(tmp_path) == []


def test_marks_add_up_and_are_not_repeated(tmp_path):
    path = folder(tmp_path, FAULTY)
    api.repair(path, drop_after_exit=True)
    api.repair(path, relabel="70=75")
    before = snapshot(path)
    api.repair(path, relabel="70=75", drop_after_exit=True)
    (message,) = marks(path)
    assert "EXIT" in message and message.count("relabelled binary version 70 as 75") == 1
    assert snapshot(path) == before


@pytest.mark.parametrize("container", ["text", "xz", "tracez"])
def test_a_mark_survives_converting_and_selecting(tmp_path, container):
    path = folder(tmp_path / "traces", kernel([[VALID_WARP]] * 2))
    api.repair(path, substitute="FADD=FMUL")
    api.convert(path, tmp_path / "converted", to=container)
    api.select(tmp_path / "converted", tmp_path / "selected", blocks=1)
    assert marks(tmp_path / "converted") == marks(path) != []
    shortened, *earlier = marks(tmp_path / "selected")
    assert "kept 1 of the 2 thread blocks" in shortened and earlier == marks(path)


@pytest.mark.parametrize("command", [api.process, api.repair])
def test_salvaging_a_raw_kernel_leaves_a_mark(tmp_path, command):
    command(folder(tmp_path, raw_kernel([[VALID_WARP]] * 2)[:-60], suffix=".trace"), salvage=True)
    (message,) = marks(tmp_path)
    assert message.endswith("salvaged")


def test_a_plugin_that_drops_lines_leaves_a_mark(tmp_path):
    (tmp_path / "drop.py").write_text(DROPPING_PLUGIN)
    path = folder(tmp_path / "traces", kernel())
    assert api.repair(path, plugins=[tmp_path / "drop.py"]).ok
    (message,) = marks(path)
    assert message.endswith("dropped some additions")
