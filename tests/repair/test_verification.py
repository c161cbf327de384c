"""Every built-in rule verifies a repair, whatever the flags, settings and plug-ins say."""

import pytest

from tests.support.cases import around, swap
from tests.support.settings import SILENCERS, plugin, with_settings
from tests.support.traces import (
    POST_EXIT_WARP,
    VALID_WARP,
    folder,
    kernel,
    one_warp,
    snapshot,
    text_of,
    without_marks,
)
from tracefix import api


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ("", {}),
        ("", {"select": ["unknown-opcode"]}),
        ("", {"ignore": ["bad-addresses"]}),
        ("severity: {bad-addresses: note}", {}),
    ],
)
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_repair_that_adds_damage_is_refused(tmp_path, settings, options, dry_run):
    path = with_settings(tmp_path, settings, kernel())
    before = snapshot(path, backups=True)
    result = api.repair(path, substitute={"FADD": "LDG"}, backup=False, dry_run=dry_run, **options)
    assert "would add errors: bad-addresses" in result.report.notices[0]
    assert (result.written, snapshot(path, backups=True)) == ([], before)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (around("0100 ffffffff 1 R2 LDG 0 0", VALID_WARP[2]), {}),
        (kernel([[VALID_WARP]] * 2)[:-60], {"salvage": True}),
    ],
    ids=["the same error elsewhere", "truncation"],
)
def test_damage_that_was_there_does_not_hide_new_damage(tmp_path, text, options):
    path = folder(tmp_path, text)
    result = api.repair(path, substitute={"FADD": "LDG"}, **options)
    assert "would add errors: bad-addresses" in result.report.notices[0]
    assert text_of(path / "kernel-1.traceg") == text


DELETES_EXITS = """
def check_kernel(self, kernel): yield Problem("an EXIT", cure=REPAIR)
def fix_warp(self, warp, kernel, options):
    return [Edit.removing(line, Action("x")) for line in kernel.instructions(warp, b"EXIT")]
"""
MISNAMES_KERNELS = """
def check_list(self, listing, folder): yield Problem("a name", cure=REPAIR)
def fix_list(self, listing, folder):
    entries = [entry.rewritten("kernel-9.traceg") for entry in listing.entries]
    return ListFix(listing.with_entries(entries), Action("x"))
"""


@pytest.mark.parametrize(
    ("body", "rule"), [(DELETES_EXITS, "missing-exit"), (MISNAMES_KERNELS, "missing-kernel")]
)
def test_a_selected_plugin_cannot_commit_damage(tmp_path, body, rule):
    path = folder(tmp_path / "traces", kernel())
    before = snapshot(path, backups=True)
    result = api.repair(path, plugins=[plugin(tmp_path, body)], select=["mine"], backup=False)
    assert [notice.rpartition(" ")[2] for notice in result.report.notices] == [rule]
    assert snapshot(path, backups=True) == before


def test_a_selection_still_limits_what_is_repaired(tmp_path):
    text = one_warp(POST_EXIT_WARP)
    path = folder(tmp_path, text.replace(b"\n", b"\r\n"))
    assert api.repair(path, select=["line-endings"]).ok
    assert text_of(path / "kernel-1.traceg") == text


@pytest.mark.parametrize("settings", SILENCERS.values(), ids=SILENCERS)
def test_a_change_that_a_flag_asks_for_does_not_depend_on_the_rules(tmp_path, settings):
    path = with_settings(tmp_path, settings, kernel())
    api.repair(path, relabel=75, substitute={"FADD": "FMUL"})
    assert without_marks(text_of(path / "kernel-1.traceg")) == swap(
        kernel(binary_version=75), "FADD", "FMUL"
    )


def test_salvage_moves_only_the_addresses_that_are_at_fault(tmp_path):
    misaligned = "0100 00000001 1 R2 LDL 1 R1 4 2 0x7f0012000002"
    valid = [
        "0110 00000001 1 R2 LDL.64 1 R1 8 2 0x7f0012000004",
        "0120 00000001 1 R2 LDL.S8 1 R1 4 2 0x7f0012000008",
    ]
    path = folder(tmp_path, around(misaligned, *valid))
    assert [each.count for each in api.check(path, sim="1.3").findings] == [1]
    assert [each.count for each in api.repair(path, sim="1.3", salvage=True).changes] == [1]
    assert without_marks(text_of(path / "kernel-1.traceg")) == around(misaligned[:-1] + "0", *valid)
