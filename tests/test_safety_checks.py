"""No flag, setting or plug-in turns off the checks that a repair and an "ok" rest on."""

import lzma

import pytest
from rule_cases import CASES, around, flipped, swap, xz
from test_settings import with_settings

from tracefix import api
from tracefix.checker import engine
from traces import (
    POST_EXIT_WARP,
    SOUND_WARP,
    folder,
    kernel,
    one_warp,
    raw_kernel,
    rules_of,
    snapshot,
    text_of,
)

EVERY_RULE = [rule.name for rule in api.rules()]
SILENCERS = {
    "ignore": f"ignore: [{', '.join(EVERY_RULE)}]",
    "select": "select: [zero-mask-exit]",
    "severity": "severity:\n" + "".join(f"  {name}: note\n" for name in EVERY_RULE),
}


def plugin(tmp_path, body, name="mine"):
    path = tmp_path / f"{name}.py"
    indented = "".join(f"    {line}\n" for line in body.splitlines())
    path.write_text(
        f"from tracefix.api import *\nclass Mine(Rule):\n    name = '{name}'\n{indented}"
    )
    return path


# A repair is verified by every built-in rule.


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
    assert "would leave bad-addresses" in result.report.notices[0]
    assert (result.written, snapshot(path, backups=True)) == ([], before)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (around("0100 ffffffff 1 R2 LDG 0 0", SOUND_WARP[2]), {}),
        (kernel([[SOUND_WARP]] * 2)[:-60], {"salvage": True}),
    ],
    ids=["the same error elsewhere", "truncation"],
)
def test_damage_that_was_there_does_not_hide_new_damage(tmp_path, text, options):
    path = folder(tmp_path, text)
    result = api.repair(path, substitute={"FADD": "LDG"}, **options)
    assert "would leave bad-addresses" in result.report.notices[0]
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
    assert text_of(path / "kernel-1.traceg") == swap(kernel(binary_version=75), "FADD", "FMUL")


def test_salvage_moves_only_the_addresses_that_are_at_fault(tmp_path):
    misaligned = "0100 00000001 1 R2 LDL 1 R1 4 2 0x7f0012000002"
    valid = [
        "0110 00000001 1 R2 LDL.64 1 R1 8 2 0x7f0012000004",
        "0120 00000001 1 R2 LDL.S8 1 R1 4 2 0x7f0012000008",
    ]
    path = folder(tmp_path, around(misaligned, *valid))
    assert [each.count for each in api.check(path, sim="1.3").findings] == [1]
    assert [each.count for each in api.repair(path, sim="1.3", salvage=True).changes] == [1]
    assert text_of(path / "kernel-1.traceg") == around(misaligned[:-1] + "0", *valid)


# One kernel's finding is never reused for another.


def test_each_misnamed_kernel_is_told_its_own_name(tmp_path):
    folder(tmp_path, kernel(), kernel(), suffix=".trace")
    (tmp_path / "kernelslist").rename(tmp_path / "kernelslist.g")
    assert [each.message.rpartition(" ")[2] for each in api.check(tmp_path).findings] == [
        "kernel-1.traceg",
        "kernel-2.traceg",
    ]


def test_cached_results_equal_fresh_ones(tmp_path, monkeypatch):
    paths = [case.write(tmp_path / str(number)) for number, case in enumerate(CASES)]
    cached = api.check(*paths, jobs=1).findings
    monkeypatch.setattr(engine.Kernel, "cache_key", lambda _: None)
    assert api.check(*paths, jobs=1).findings == cached


# What was not read is never "ok".


def write_unread(path, what):
    """Add a second kernel that cannot be checked, or spoil the list."""
    second, listing = path / "kernel-2.traceg", path / "kernelslist.g"
    listing.write_text("kernel-1.traceg\nkernel-2.traceg\n")
    match what:
        case "corrupt xz":
            second.write_bytes(flipped(xz(kernel()), 40))
        case "truncated xz":
            second.write_bytes(lzma.compress(kernel())[:-30])
        case "truncated text":
            second.write_bytes(kernel()[:-200])
        case "truncated list":
            listing.write_text("kernel-1.traceg\nkernel-2.tra")
        case "not a trace":
            second.write_bytes(b"{}")
        case "raw":
            second.write_bytes(raw_kernel())
        case "raw with a stray line":
            second.write_bytes(raw_kernel() + b"stray\n")
        case "dangling link":
            second.symlink_to("nowhere")
        case "UTF-16 list":
            listing.write_text("kernel-1.traceg\n", encoding="utf-16")
        case "no list":
            listing.unlink()
        case "empty list":
            listing.write_text("")
        case "no kernel":
            (path / "kernel-1.traceg").unlink()


UNREAD = ["corrupt xz", "truncated xz", "not a trace", "raw", "raw with a stray line"]
UNREAD += ["dangling link", "UTF-16 list", "no kernel"]
ABSENT = ["missing kernel", "no list", "empty list", "truncated text", "truncated list"]


@pytest.mark.parametrize("settings", SILENCERS.values(), ids=SILENCERS)
@pytest.mark.parametrize("what", UNREAD + ABSENT)
def test_found_settings_cannot_pass_what_was_not_read(tmp_path, cli, settings, what):
    path = with_settings(tmp_path, settings, kernel())
    write_unread(path, what)
    cli("check", path, status=1)


@pytest.mark.parametrize("settings", SILENCERS.values(), ids=SILENCERS)
@pytest.mark.parametrize("what", UNREAD + ABSENT)
def test_named_settings_can_pass_only_what_is_absent(tmp_path, settings, what):
    path = with_settings(tmp_path, settings, kernel())
    write_unread(path, what)
    assert api.check(path, config=tmp_path / "tracefix.yaml").ok == (what in ABSENT)


def test_found_settings_are_told_what_they_cannot_do(tmp_path):
    report = api.check(with_settings(tmp_path, "ignore: [Missing-Kernel, post-exit]"))
    assert report.ok and "cannot turn off or lower missing-kernel:" in report.notices[0]


@pytest.mark.parametrize(
    ("text", "others"),
    [(kernel(), []), (kernel()[:-30], ["truncated-kernel"])],
    ids=["complete", "truncated"],
)
def test_a_plugins_failure_cannot_be_lowered(tmp_path, text, others):
    path = with_settings(tmp_path, SILENCERS["severity"], text)
    report = api.check(path, plugins=[plugin(tmp_path, "def check_kernel(self, kernel): 1 / 0")])
    assert rules_of(report) == [*others, "plugin-error"]


# The contract holds for plug-ins.


def test_every_warp_is_each_rules_own_choice(tmp_path):
    reports_unusual = "every_warp = False\ndef check_warp(self, *_): yield Problem('unusual')"
    plugins = [
        plugin(tmp_path, reports_unusual),
        plugin(tmp_path, "def check_warp(self, *_): return ()", "other"),
    ]
    path = folder(tmp_path / "traces", kernel([[SOUND_WARP, POST_EXIT_WARP, SOUND_WARP]]))
    findings = api.check(path, plugins=plugins, ignore=["post-exit"]).findings
    assert [(each.rule, each.count, each.message) for each in findings] == [("mine", 1, "unusual")]


@pytest.mark.parametrize(
    "field",
    ["cause='mine'", "severity='info'", "at=7", "at=Place('x')", "times=None", "releases=['1.2']"],
)
def test_an_invalid_problem_is_blamed_on_the_plugin(tmp_path, cli, field):
    mine = plugin(tmp_path, f"def check_kernel(self, kernel): yield Problem('x', {field})")
    output = cli("check", folder(tmp_path / "traces", kernel()), "--plugin", mine, status=1).stdout
    assert "plugin-error" in output and "mine (mine.py) gave an invalid result" in output


@pytest.mark.parametrize("edit", ["Edit('0', 1)", "Edit(0, 0, 'text')", "Edit(0, 0, action='x')"])
def test_an_invalid_edit_is_blamed_on_the_plugin(tmp_path, edit):
    body = f"def check_kernel(self, k): yield Problem('x')\ndef fix_kernel(self, *_): yield {edit}"
    result = api.repair(folder(tmp_path / "traces", kernel()), plugins=[plugin(tmp_path, body)])
    assert (rules_of(result.report), result.written) == (["mine", "plugin-error"], [])


@pytest.mark.parametrize("text", [raw_kernel(), b"{}", b""], ids=["raw", "no trace", "empty"])
def test_check_file_is_called_for_raw_and_unreadable_kernels(tmp_path, text):
    mine = plugin(tmp_path, "def check_file(self, source): yield Problem(source.name)")
    findings = api.check(folder(tmp_path / "traces", text), plugins=[mine]).findings
    assert [each.message for each in findings if each.rule == "mine"] == ["kernel-1.traceg"]
