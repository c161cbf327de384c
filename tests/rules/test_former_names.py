"""A plug-in that uses the attribute names of release 1.0.0 keeps working."""

from tests.support.settings import plugin
from tests.support.traces import ROOT, VALID, VALID_WARP, folder, raw_kernel, rules_of
from tracefix import api

HOOKS = """
kind = "note"
def check_list(self, listing, folder):
    sizes = [entry.copy[1] for entry in listing.entries if entry.kind == "copy"]
    yield Problem(f"{len(sizes)} {listing.trailing_copies} {folder.never_grouped(listing)}")
def check_file(self, source):
    yield Problem(f"{source.damage} {source.header.is_cut} {source.text.flaw}")
"""
RAW_HOOK = """
kind = "note"
def check_raw(self, raw):
    yield Problem(f"{raw.survey.lines} {raw.why_cut()}")
"""
LIST_HOOKS = """
def check_list(self, listing, folder):
    collected = same = []
    collected += listing.entries
    kinds = {type(listing.entries).__name__, type(listing.trailing_copies).__name__}
    yield Problem(f"{kinds} {collected is same} {listing is folder.lists[0]}", cure=REPAIR)
def fix_list(self, listing, folder):
    assert isinstance(listing.entries, list)
"""


def messages(path, hooks, tmp_path):
    report = api.check(path, plugins=[plugin(tmp_path, hooks)], select=["mine"])
    assert "plugin-error" not in rules_of(report)
    return [finding.message for finding in report.findings if finding.rule == "mine"]


def test_lists_and_files(tmp_path):
    assert "None False None" in messages(ROOT / "fixtures/reduce", HOOKS, tmp_path)


def test_raw_kernels(tmp_path):
    path = tmp_path / "kernel-1.trace"
    path.write_bytes(raw_kernel())
    assert messages(path, RAW_HOOK, tmp_path) == [f"{len(VALID_WARP)} None"]


def test_the_entries_of_a_list_are_a_plain_list(tmp_path):
    path = folder(tmp_path / "traces", VALID)
    assert messages(path, LIST_HOOKS, tmp_path) == ["{'list'} True True"]
    result = api.repair(path, plugins=[plugin(tmp_path, LIST_HOOKS)])
    assert rules_of(result.report) == ["mine"]
