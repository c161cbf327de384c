"""`process`: kernel lists, contexts, resuming and deleting raw files.

The raw layouts are tested in tests/trace/test_raw_layouts.py.
"""

import lzma

import pytest

from tests.support.traces import (
    FAULTY,
    MEMCPY,
    POST_EXIT_WARP,
    VALID_WARP,
    folder,
    kernel,
    raw_kernel,
    snapshot,
    text_of,
)
from tracefix import api

PAGE_MEMCPY = "MemcpyHtoD,0x00007f0000001000,4096\n"


def test_process_to_another_container_keeps_earlier_repairs(tmp_path):
    api.repair(folder(tmp_path, raw_kernel([[POST_EXIT_WARP]]), suffix=".trace"))
    assert api.process(tmp_path, to="xz").ok
    assert (
        text_of(tmp_path / "kernel-1.traceg.xz") == text_of(tmp_path / "kernel-1.traceg") != FAULTY
    )
    assert (tmp_path / "kernelslist.g").read_text() == "kernel-1.traceg.xz\n"


def test_process_takes_the_memcpys_from_the_grouped_list_if_the_raw_one_is_gone(tmp_path):
    source = folder(tmp_path / "in", kernel(), listing=f"{PAGE_MEMCPY}kernel-1.traceg\n")
    (source / "kernel-1.trace.xz").write_bytes(lzma.compress(raw_kernel()))
    api.process(source, output=tmp_path / "out")
    assert (tmp_path / "out/kernelslist.g").read_text() == f"{PAGE_MEMCPY}kernel-1.traceg\n"


@pytest.mark.parametrize("name", ["v6-range", "v6-two-contexts"])
def test_an_output_keeps_its_lists_once_the_raw_files_are_deleted(shared_copy, tmp_path, name):
    source, output = shared_copy(f"{name}/raw"), tmp_path / "out"
    api.process(source, output=output, delete_raw=True)
    first = snapshot(output)
    api.process(source, output=output, delete_raw=True)
    assert snapshot(output) == first


def test_process_tells_of_raw_kernels_that_the_raw_list_leaves_out(tmp_path):
    folder(tmp_path, raw_kernel(), raw_kernel(), suffix=".trace", listing="kernel-1.trace\n")
    assert "1 raw kernel, starting with kernel-2.trace" in api.process(tmp_path).report.notices[0]


BLOCKS = [[VALID_WARP] * 2] * 3
RAW, GROUPED = raw_kernel(BLOCKS), kernel(BLOCKS)
LISTING = f"{MEMCPY}kernel-1.trace\n{MEMCPY}kernel-2.trace\nkernel-3.trace\n"


def rows(*counts):
    return "".join(
        f"kernel-{number}.trace, k, 3, 1, 1, 3, 64, 1, 1, 64, {count},{count}\n"
        for number, count in enumerate(counts, 1)
    )


@pytest.fixture
def raw(tmp_path):
    return folder(tmp_path, RAW, RAW, RAW, suffix=".trace", listing=LISTING)


@pytest.mark.parametrize("path", [".", "kernelslist"])
def test_a_folder_or_its_raw_list(raw, monkeypatch, path):
    monkeypatch.chdir(raw)
    assert api.process(path).ok
    assert (raw / "kernelslist.g").read_text() == LISTING.replace(".trace", ".traceg")
    assert text_of(raw / "kernel-3.traceg") == GROUPED


def test_a_second_run_groups_only_what_is_missing_or_truncated(raw):
    api.process(raw)
    complete = snapshot(raw)
    assert api.process(raw).written == []
    (raw / "kernel-1.traceg").unlink()
    (raw / "kernel-3.traceg").write_bytes(GROUPED[:-50])
    assert api.process(raw).written == [str(raw / "kernel-1.traceg"), str(raw / "kernel-3.traceg")]
    assert snapshot(raw) == complete


@pytest.mark.parametrize(("listing", "memcpys"), [(None, 0), ("", 0), (LISTING[:-20], 2)])
@pytest.mark.parametrize("command", [api.process, api.repair])
def test_a_lost_or_truncated_raw_list_is_rebuilt(raw, command, listing, memcpys):
    (raw / "stats.csv").write_text(rows(30, 30, 30, 0, 30))
    (raw / "kernelslist").unlink()
    if listing is not None:
        (raw / "kernelslist").write_text(listing)
    result = command(raw)
    lines = (raw / "kernelslist.g").read_text().splitlines(keepends=True)
    assert result.ok and lines.count(MEMCPY) == memcpys and len(lines) == 3 + memcpys
    caveats = " ".join(change.accuracy for change in result.changes)
    assert (
        "could not be recovered" in caveats
        and "1 traced kernel with no file, starting with kernel-5" in caveats
    )


def test_each_context_gets_its_list(tmp_path):
    for context in ("ctx_0xa0", "ctx_0xb0"):
        (tmp_path / f"kernel-1-{context}.trace").write_bytes(RAW)
        (tmp_path / f"kernelslist_{context}").write_text(f"kernel-1-{context}.trace\n")
    assert api.process(tmp_path).ok
    assert {path.name: path.read_text() for path in tmp_path.glob("*.g")} == {
        "kernelslist.g": "kernel-1-ctx_0xa0.traceg\n",
        "kernelslist_ctx_0xb0.g": "kernel-1-ctx_0xb0.traceg\n",
    }
    assert api.check(tmp_path, strict=True).summary["kernels"] == 2


def test_the_statistics_row_alone_reveals_truncation(raw):
    (raw / "stats.csv").write_text(rows(30, 30, 33))
    for report in (api.check(raw), api.process(raw).report):
        (finding,) = [each for each in report.findings if each.rule == "truncated-kernel"]
        assert finding.file == "kernel-3.trace" and "3 fewer lines" in finding.message


@pytest.mark.parametrize("salvage", [False, True])
@pytest.mark.parametrize("grouped_before", [False, True])
def test_delete_raw_never_deletes_a_truncated_file(raw, salvage, grouped_before):
    (raw / "kernel-3.trace").write_bytes(RAW[:-60])
    if grouped_before:
        api.process(raw, salvage=salvage)
    assert api.process(raw, delete_raw=True, salvage=salvage).ok == salvage
    assert [path.name for path in raw.glob("*.trace")] == ["kernel-3.trace"]
    assert text_of(raw / "kernel-2.traceg") == GROUPED and api.check(raw).ok
