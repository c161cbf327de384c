"""A kernel that is truncated at any byte is reported as truncated, and its fix works."""

import lzma

import pytest

from tests.support.cases import THREE_BLOCKS
from tests.support.traces import (
    POST_EXIT_WARP,
    VALID,
    VALID_WARP,
    folder,
    kernel,
)
from tracefix import api


@pytest.mark.parametrize("layout", ["1.2", "3", "6"])
@pytest.mark.parametrize("form", ["text", "text in xz", "xz"])
def test_truncation_at_any_byte_gives_no_other_finding(layout, form, tmp_path):
    complete = kernel([[VALID_WARP[3:], POST_EXIT_WARP[1:]]] * 2, layout=layout)
    data = lzma.compress(complete, preset=0) if form == "xz" else complete[: -len("\n")]
    prefixes = [data[:size] for size in range(len(data))]
    if form == "text in xz":
        prefixes = [lzma.compress(prefix, preset=0) for prefix in prefixes[::7]]
    path = folder(tmp_path, *prefixes)
    if form != "text":
        for file in path.glob("*.traceg"):
            file.rename(f"{file}.xz")
        listing = path / "kernelslist.g"
        listing.write_text(listing.read_text().replace("\n", ".xz\n"))
    findings = api.check(path, jobs=1).findings
    assert [each for each in findings if each.rule != "truncated-kernel"] == []
    assert len({each.file for each in findings if each.severity == "error"}) == len(prefixes)


def test_the_suggested_fix_repairs_truncation_at_any_byte(tmp_path):
    prefixes = [THREE_BLOCKS[:size] for size in range(400, len(THREE_BLOCKS) - 1, 3)]
    path = folder(tmp_path, *prefixes, VALID)
    fixes = {each.file: each.fix for each in api.check(path, jobs=1).findings}
    left = api.repair(path, salvage=True, jobs=1).report.findings
    assert {each.file for each in left if each.severity == "error"} == {
        name for name in fixes if "--drop-broken" in fixes[name]
    }
