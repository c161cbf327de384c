"""Two tracing runs in one folder are told apart by content, and never end up on one list."""

import lzma
import os
import shutil

import pytest

from tests.support.traces import (
    FIXTURES,
    VALID_WARP,
    folder,
    kernel,
    raw_kernel,
    rules_of,
    snapshot,
)
from tests.support.tracing_runs import OTHER_PROCESS, blocks_of, memcpy_of, post_process, trace
from tracefix import api

STALE = "stale-kernel"


@pytest.fixture
def path(tmp_path):
    """A folder that tracefix has grouped and repaired."""
    assert api.repair(trace(tmp_path / "traces", run=1)).ok
    return tmp_path / "traces"


def stale_files(path):
    return [each.file for each in api.check(path).findings if each.rule == STALE]


def with_old_times(path):
    for file in [*path.glob("*.trace"), path / "kernelslist", path / "stats.csv"]:
        os.utime(file, (1e9, 1e9))
    return path


def simulated(path):
    """Return the list's lines, with each kernel's text in the place of its name."""
    lines = (path / "kernelslist.g").read_text().splitlines()
    return [(path / line).read_bytes() if line.startswith("kernel") else line for line in lines]


@pytest.mark.parametrize("command", [api.process, api.repair])
@pytest.mark.parametrize("kernels", [2, 3, 4])
def test_a_run_that_differs_only_in_addresses(command, kernels, path, tmp_path):
    before = snapshot(with_old_times(trace(path, run=2, kernels=kernels)))
    assert set(stale_files(path)) == {"kernelslist.g", *(f"kernel-{n}.traceg" for n in (1, 2, 3))}
    assert command(path).ok
    fresh = trace(tmp_path / "fresh", run=2, kernels=kernels)
    command(fresh)
    assert simulated(path) == simulated(fresh)
    assert stale_files(path) == []
    assert command(path).written == []
    api.undo(path)
    assert snapshot(path) == before


@pytest.mark.parametrize("command", [api.process, api.repair])
def test_a_run_over_one_that_upstream_grouped(command, tmp_path):
    path = with_old_times(trace(post_process(tmp_path / "traces"), run=2, **OTHER_PROCESS))
    assert len(stale_files(path)) == 4
    assert command(path).ok
    assert simulated(path)[::3] == [
        memcpy_of(2).strip(),
        kernel(blocks_of(2, 3), number=3, **OTHER_PROCESS),
    ]


def test_a_run_that_differs_only_in_the_header(path):
    trace(path, run=1, nregs=40)
    assert len(stale_files(path)) == 3


def test_replaced_kernels_get_the_memcpys_of_their_run(path):
    raw_list = trace(path, run=2) / "kernelslist"
    raw_list.write_text(memcpy_of(1).replace(",128", ",4096") + raw_list.read_text())
    assert api.repair(path).ok
    assert (path / "kernelslist.g").read_text() == raw_list.read_text().replace(".trace", ".traceg")


@pytest.mark.parametrize("command", [api.process, api.repair])
@pytest.mark.parametrize("has_journal", [False, True])
@pytest.mark.parametrize("size", [0, 100, 500])
def test_a_run_that_crashed_does_not_get_the_old_kernel(command, has_journal, size, path):
    if not has_journal:
        shutil.rmtree(path / ".tracefix")
    old = (path / "kernel-3.traceg").read_bytes()
    os.truncate(trace(path, run=2) / "kernel-3.trace", size)
    (path / "stats.csv").write_text((path / "stats.csv").read_text().removesuffix("10,10\n"))
    assert "kernel-3.traceg" in stale_files(path)
    result = command(path)
    assert "kernel-3" not in (path / "kernelslist.g").read_text()
    assert (path / "kernel-3.traceg").read_bytes() == old
    assert command is api.repair or STALE in rules_of(result.report)


def test_salvage_takes_the_crashed_run_and_not_the_old_kernel(path):
    os.truncate(trace(path, run=2, **OTHER_PROCESS) / "kernel-3.trace", 600)
    assert api.process(path, salvage=True).ok
    assert b"0x00007e0010000000" in (path / "kernel-3.traceg").read_bytes()
    shutil.rmtree(path / ".tracefix")
    assert stale_files(path) == []


@pytest.mark.parametrize("below", [".", "app/traces"])
def test_an_output_gets_the_later_run(below, tmp_path):
    source, output = tmp_path / "hw", tmp_path / "out"
    for run in (1, 2):
        with_old_times(trace(source / below, run))
        assert api.process(source, output=output).ok
        assert simulated(output / below)[::3] == [
            memcpy_of(run).strip(),
            kernel(blocks_of(run, 3), number=3),
        ]


def test_delete_raw_does_not_take_an_old_kernel_for_the_copy_of_a_new_one(tmp_path):
    path = trace(post_process(tmp_path), run=2)
    api.process(path, delete_raw=True)
    assert (path / "kernel-2.traceg").read_bytes() == kernel(blocks_of(2, 2), number=2)


@pytest.mark.parametrize("command", [api.process, api.repair])
@pytest.mark.parametrize("sign", ["kernelslist", "kernel-3.trace"])
def test_one_sign_of_a_later_run_replaces_the_kernels_that_look_alike(command, sign, tmp_path):
    path = post_process(tmp_path / "traces", keep_raw=True)
    shutil.copy(trace(tmp_path / "later", run=2) / sign, path)
    raw = path / "kernel-2.trace"
    raw.write_bytes(raw.read_bytes().replace(b"R1 ", b"R7 "))
    assert "kernel-2.traceg" not in stale_files(path)
    assert command(path).ok
    assert b"R7 " in (path / "kernel-2.traceg").read_bytes()
    assert stale_files(path) == []
    assert command(path).written == []


@pytest.mark.parametrize("command", [api.process, api.repair])
@pytest.mark.parametrize("raw_list", [None, "kernel-1.trace\nMemcpyHtoD,0x00007"])
def test_a_later_run_whose_raw_list_is_lost_or_truncated(command, raw_list, path):
    (trace(path, run=2, kernels=2) / "kernelslist").unlink()
    if raw_list:
        (path / "kernelslist").write_text(raw_list)
    result = command(path)
    assert (path / "kernelslist.g").read_text() == "kernel-1.traceg\nkernel-2.traceg\n"
    assert any("could not be recovered" in change.accuracy for change in result.changes)


@pytest.mark.parametrize("command", [api.process, api.repair])
@pytest.mark.parametrize("kernels", [0, 1])
def test_a_later_run_without_a_complete_kernel_changes_nothing(command, kernels, path):
    trace(path, run=2, kernels=kernels)
    if kernels:
        os.truncate(path / "kernel-1.trace", 0)
        (path / "stats.csv").write_text((path / "stats.csv").read_text().removesuffix("10,10\n"))
    before = snapshot(path)
    assert not command(path).ok
    assert snapshot(path) == before
    assert stale_files(path)


@pytest.mark.parametrize("command", [api.process, api.repair])
def test_the_memcpys_of_a_run_without_a_launch_are_not_listed(command, path):
    (path / "kernelslist").write_text(memcpy_of(2))
    before = snapshot(path)
    assert not command(path).ok
    assert snapshot(path) == before


def test_an_output_keeps_the_statistics_of_the_run_that_it_lists(tmp_path):
    source, output = trace(tmp_path / "hw"), tmp_path / "out"
    api.process(source, output=output)
    before = snapshot(output)
    os.truncate(trace(source, run=2, kernels=1, **OTHER_PROCESS) / "kernel-1.trace", 600)
    assert not api.process(source, output=output).ok
    assert snapshot(output) == before


@pytest.mark.parametrize("command", [api.process, api.repair])
@pytest.mark.parametrize("spoil", [os.unlink, lambda raw: raw.write_bytes(b"\0" * 100)])
def test_an_old_kernel_that_cannot_be_replaced_leaves_the_list(command, spoil, path):
    spoil(trace(path, run=2, **OTHER_PROCESS) / "kernel-2.trace")
    command(path)
    expected = f"{memcpy_of(2)}kernel-1.traceg\nkernel-3.traceg\n"
    assert (path / "kernelslist.g").read_text() == expected


@pytest.mark.parametrize("command", [api.process, api.repair])
def test_a_raw_list_that_names_raw_files_of_two_runs(command, path):
    old_raw = (path / "kernel-2.trace").read_bytes()
    (trace(path, run=2, **OTHER_PROCESS) / "kernel-2.trace").write_bytes(old_raw)
    notices = [each for each in command(path).report.notices if "copied in full" in each]
    assert [notice.split()[0] for notice in notices] == ["kernel-2.traceg"]


@pytest.mark.parametrize("command", [api.process, api.repair])
def test_base_addresses_stand_in_for_the_raw_list_and_the_statistics(command, path):
    trace(path, run=2, kernels=2, **OTHER_PROCESS)
    for name in ("kernelslist", "stats.csv"):
        (path / name).unlink()
    assert command(path).ok
    assert (path / "kernelslist.g").read_text() == "kernel-1.traceg\nkernel-2.traceg\n"


@pytest.mark.parametrize("command", [api.process, api.repair])
@pytest.mark.parametrize(
    "damage", [lambda text: text[:-60], lambda text: text.replace(b"0000 ffff", b"0000 fzff")]
)
def test_a_damaged_old_kernel_is_replaced_too(command, damage, path):
    old = path / "kernel-3.traceg"
    old.write_bytes(damage(old.read_bytes()))
    os.truncate(trace(path, run=2, **OTHER_PROCESS) / "kernel-3.trace", 600)
    assert command(path, salvage=True).ok
    assert b"0x00007e0010000000" in old.read_bytes()


def test_repair_lists_all_of_a_run_that_follows_a_shorter_one(path):
    api.repair(trace(path, run=2, kernels=1))
    assert api.repair(trace(path, run=3)).report.summary["kernels"] == 3


@pytest.mark.parametrize("command", [api.process, api.repair])
def test_a_named_list_gets_the_later_run_and_no_further_kernel(command, path):
    (path / "kernelslist.g").write_text(f"{memcpy_of(1)}kernel-1.traceg\nkernel-3.traceg\n")
    assert command(trace(path, run=2, kernels=2) / "kernelslist.g").ok
    assert (path / "kernelslist.g").read_text() == f"{memcpy_of(2)}kernel-1.traceg\n"


def test_a_stale_kernel_is_not_converted_as_if_it_were_valid(path, tmp_path):
    result = api.convert(trace(path, run=2), tmp_path / "out", to="xz")
    assert rules_of(result.report) == [STALE] * 3


def test_the_row_tells_which_of_two_raw_files_is_the_later(path):
    text = raw_kernel(blocks_of(2, 2), number=2)
    (path / "kernel-2.trace.xz").write_bytes(lzma.compress(text))
    assert stale_files(path) == []
    rows = (path / "stats.csv").read_text()
    (path / "stats.csv").write_text(rows.replace("kernel-2.trace", "kernel-2.trace.xz"))
    assert stale_files(path) == ["kernel-2.traceg"]


def test_a_repair_does_not_hide_that_the_row_is_from_another_run(tmp_path):
    path = post_process(tmp_path, name="_Z5otherv")
    assert rules_of(api.repair(path).report) == [STALE] * 3


@pytest.mark.parametrize(
    ("old", "new"), [("\n", "\r\n"), ("\n", "\r"), (", ", "\t"), (", ", ";"), (", ", '" , "')]
)
def test_a_statistics_file_that_a_spreadsheet_saved(old, new, tmp_path):
    rows = post_process(tmp_path, name="_Z5otherv") / "stats.csv"
    rows.write_bytes(rows.read_text().replace(old, new).replace(",10", ",11").encode())
    findings = api.check(tmp_path, ignore=["post-exit"]).findings
    assert [each.rule for each in findings] == [STALE, "stats-mismatch"] * 3


def touched(path):
    for file in path.glob("*.trace"):
        os.utime(file, (4e9, 4e9))


def compressed(path):
    for file in list(path.glob("*.trace")):
        file.with_suffix(".trace.xz").write_bytes(lzma.compress(file.read_bytes()))
        file.unlink()


def interleaved_differently(path):
    order = [(1, 0)] * 5 + [(0, 0)] * 5
    (path / "kernel-2.trace").write_bytes(raw_kernel(blocks_of(1, 2), order=order, number=2))


def grouped_again_by_upstream(path):
    post_process(path, run=2, keep_raw=True)


def edited_by_hand(path):
    lines = (
        (path / "kernel-2.traceg").read_text().replace("insts = 5", "insts = 4").splitlines(True)
    )
    (path / "kernel-2.traceg").write_text("".join(line for line in lines if "FADD" not in line))


def truncated_by_a_copy(path):
    os.truncate(path / "kernel-2.trace", 500)


@pytest.mark.parametrize(
    "change",
    [
        touched,
        compressed,
        interleaved_differently,
        grouped_again_by_upstream,
        edited_by_hand,
        truncated_by_a_copy,
    ],
)
def test_what_is_not_another_run(change, path):
    change(path)
    assert stale_files(path) == []
    assert api.process(path).written == []


def test_the_stored_digest_of_a_raw_file_keeps_its_meaning(tmp_path):
    path = shutil.copytree(FIXTURES / "backup-format-2/repaired", tmp_path / "traces")
    compressed(path)
    assert stale_files(path) == []
    raw = path / "kernel-3.trace.xz"
    raw.write_bytes(lzma.compress(lzma.decompress(raw.read_bytes()).replace(b"R1 ", b"R7 ")))
    assert stale_files(path) == ["kernel-3.traceg"]


def test_a_kernel_that_is_checked_in_parts_is_compared_too(tmp_path, monkeypatch):
    monkeypatch.setattr("tracefix.checker.parts.MIN_PART_BYTES", 1000)
    folder(tmp_path, kernel([[VALID_WARP]] * 400))
    (tmp_path / "kernel-1.trace").write_bytes(raw_kernel(**OTHER_PROCESS))
    assert rules_of(api.check(tmp_path, jobs=2)) == [STALE]


@pytest.mark.parametrize("name", ["zoo", "zoo-lineinfo", "v6-lanes", "v6-zoo", "v6-opt-spin2"])
@pytest.mark.parametrize("has_statistics", [False, True])
def test_real_kernels_come_from_their_raw_files(name, has_statistics, shared, shared_copy):
    path = shared_copy(f"{name}/grouped")
    shutil.copytree(shared(f"{name}/raw"), path, dirs_exist_ok=True)
    for file in () if has_statistics else path.glob("stats*"):
        file.unlink()
    assert stale_files(path) == []


def test_two_real_runs_into_one_folder(shared, shared_copy):
    assert "several-runs" in rules_of(api.check(shared("v6-rerun/grouped")), "warning")
    assert "several-runs" not in rules_of(api.check(shared("v6-two-contexts/grouped")), "warning")
    notices = api.process(shared_copy("v6-rerun/raw")).report.notices
    assert any("2 tracing runs" in notice for notice in notices)
