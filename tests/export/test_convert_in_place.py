"""`convert` without an output folder. tests/storage/test_fault_injection.py interrupts it."""

import lzma
import os

import pytest

from tests.support.faults import Disk, raw_run
from tests.support.traces import (
    FAULTY,
    VALID,
    VALID_WARP,
    decoded,
    folder,
    kernel,
    listed_kernels,
    rules_of,
    snapshot,
)
from tracefix import api
from tracefix.api import TracefixError
from tracefix.export import kernels

pytestmark = pytest.mark.usefixtures("quick_writes")
LARGE = kernel([[VALID_WARP] * 8] * 4)


def kernel_files(path):
    return sorted(file.name for file in path.glob("kernel-*"))


def total_size(path):
    return sum(file.stat().st_size for file in path.glob("kernel-*"))


def test_each_conversion_is_undone_in_turn(steps):
    states = []
    for container, suffix in [("xz", ".traceg.xz"), ("tracez", ".tracez"), ("text", ".traceg")]:
        states.append(snapshot(steps))
        assert api.convert(steps, to=container).undoable == [str(steps)]
        assert kernel_files(steps) == [f"kernel-{number}{suffix}" for number in range(1, 8)]
        assert listed_kernels(steps) == kernel_files(steps)
    assert snapshot(steps) == states[0]
    assert not api.convert(steps, to="text").written
    for state in reversed(states):
        (undone,) = api.undo(steps)
        assert (snapshot(steps), undone.set_aside) == (state, {})


def test_sizes_and_readers_are_reported(steps, tmp_path, cli, cli_json):
    before = total_size(steps)
    copy = cli_json("convert", steps, "--to", "tracez", "-o", tmp_path / "out")["conversion"]
    assert list(copy.values()) == [before, total_size(tmp_path / "out"), ["2.0"]]
    output = cli("convert", steps, "--to", "xz", status=0).stdout
    after = total_size(steps)
    assert f"took {before / 1000:.1f} kB before, and take {after / 1000:.1f} kB now" in output
    assert "can read these files: 1.3, dev25, 2.0." in output
    assert f"tracefix clean {steps}" in output


def test_without_backups_each_original_goes_before_the_next_kernel_is_written(tmp_path):
    path = folder(tmp_path / "traces", *[LARGE] * 4)
    log = Disk().run(lambda: api.convert(path, to="xz", backup=False, jobs=1))
    changed = [(step[0], os.path.basename(step[-1])) for step in log]
    assert [
        each for each in changed if each[0] in ("rename", "unlink") and "kernel" in each[1]
    ] == [
        step
        for number in range(1, 5)
        for step in [
            ("rename", f"kernel-{number}.traceg.xz"),
            ("rename", "kernelslist.g"),
            ("unlink", f"kernel-{number}.traceg"),
        ]
    ]
    assert api.history(path) == []


def test_an_original_stays_if_the_round_trip_is_not_exact(tmp_path):
    spaced = VALID.replace(b"\nwarp", b"\n\nwarp")
    path = folder(tmp_path / "traces", spaced, VALID)
    for _ in range(2):
        result = api.convert(path, to="tracez", backup=False)
        assert result.ok
        assert "kept 1 original" in result.report.notices[0]
        assert kernel_files(path) == ["kernel-1.traceg", "kernel-1.tracez", "kernel-2.tracez"]
        assert (path / "kernel-1.traceg").read_bytes() == spaced
    assert not result.changes


def test_an_original_stays_if_the_compressor_is_faulty(tmp_path, monkeypatch):
    def lossy(file, _container, chunks, _threads):
        file.write(lzma.compress(b"".join(chunks)[:-1]))

    monkeypatch.setattr(kernels, "write_container", lossy)
    path = folder(tmp_path / "traces", VALID)
    api.convert(path, to="xz", backup=False)
    assert (path / "kernel-1.traceg").read_bytes() == VALID


def test_damaged_kernels_stay_and_the_others_are_converted(tmp_path):
    path = folder(tmp_path / "traces", *[LARGE] * 4, suffix=".traceg.xz")
    data = (path / "kernel-1.traceg.xz").read_bytes()
    (path / "kernel-1.traceg.xz").write_bytes(data[:-20])
    (path / "kernel-2.traceg.xz").write_bytes(data + b"notes")
    (path / "kernel-3.traceg.xz").unlink()
    result = api.convert(path, to="text", backup=False)
    assert rules_of(result.report) == ["unsupported-format", "missing-kernel"]
    assert result.conversion.readable_by == ["1.3", "dev25", "2.0"]
    assert kernel_files(path) == [
        "kernel-1.traceg.xz",
        "kernel-2.traceg",
        "kernel-2.traceg.xz",
        "kernel-4.traceg",
    ]


def test_a_file_with_the_new_name_is_used_only_if_it_is_a_copy(tmp_path):
    path = folder(tmp_path / "traces", VALID, VALID, VALID)
    (path / "kernel-1.traceg.xz").write_bytes(lzma.compress(VALID))
    (path / "kernel-2.traceg.xz").write_bytes(lzma.compress(FAULTY))
    (path / "kernel-3.traceg.xz").symlink_to("kernel-3.traceg")
    before = snapshot(path)
    result = api.convert(path, to="xz", backup=False)
    assert ["already exists" in each.message for each in result.report.findings] == [True, True]
    assert listed_kernels(path) == ["kernel-1.traceg.xz", "kernel-2.traceg", "kernel-3.traceg"]
    assert {name for name, _ in before.items() - snapshot(path).items()} == {
        "kernel-1.traceg",
        "kernelslist.g",
    }


def test_two_files_never_become_one(tmp_path):
    path = folder(tmp_path / "traces", VALID, listing="kernel-1.traceg\nkernel-1.traceg.xz\n")
    (path / "kernel-1.traceg.xz").write_bytes(lzma.compress(FAULTY))
    before = snapshot(path)
    assert not api.convert(path, to="tracez", backup=False).ok
    assert snapshot(path) == before


def test_a_file_that_links_lead_to_outlives_them(tmp_path):
    first, second = (folder(tmp_path / "tree" / name, LARGE) for name in "ab")
    (second / "kernel-1.traceg").unlink()
    (second / "kernel-1.traceg").symlink_to("../a/kernel-1.traceg")
    for left in (["kernel-1.traceg"], []):
        assert api.convert(tmp_path / "tree", to="xz", backup=False).ok
        assert kernel_files(first) == [*left, "kernel-1.traceg.xz"]
        assert [decoded(second / name) for name in kernel_files(second)] == [LARGE]


def test_every_list_follows_a_kernel_that_is_named_alone(tmp_path):
    path = folder(tmp_path / "traces", VALID, VALID)
    (path / "a.g").write_text("kernel-2.traceg\n")
    (path / "b.g").symlink_to("a.g")
    before = snapshot(path)
    api.convert(path / "kernel-2.traceg", to="xz")
    assert listed_kernels(path) == kernel_files(path) == ["kernel-1.traceg", "kernel-2.traceg.xz"]
    assert (path / "a.g").read_text() == (path / "b.g").read_text() == "kernel-2.traceg.xz\n"
    api.undo(path)
    assert snapshot(path) == before


def test_wrong_suffixes_in_the_list_and_on_disk_are_corrected(tmp_path):
    path = folder(tmp_path / "traces", VALID, VALID, listing="kernel-1.tracez\nkernel-2.traceg\n")
    (path / "kernel-2.traceg").write_bytes(lzma.compress(VALID))
    assert api.convert(path, to="text").ok
    assert [(path / name).read_bytes() for name in listed_kernels(path)] == [VALID, VALID]


def test_weights_follow(steps, tmp_path):
    api.select(steps, tmp_path / "sample", unique=True)
    weights = (tmp_path / "sample/weights.csv").read_text()
    api.convert(tmp_path / "sample", to="tracez")
    assert (tmp_path / "sample/weights.csv").read_text() == weights.replace(".traceg", ".tracez")


def test_a_list_that_is_edited_meanwhile_keeps_its_kernels(tmp_path):
    path = folder(tmp_path / "traces", VALID, VALID)

    def edit(*_):
        (path / "kernelslist.g").write_text("kernel-1.traceg\n")

    with pytest.raises(TracefixError, match="changed while"):
        api.convert(path, to="xz", backup=False, progress=edit)
    assert (path / "kernel-1.traceg").read_bytes() == VALID


def test_earlier_backups_are_mentioned_if_they_no_longer_fit(tmp_path):
    api.repair(path := folder(tmp_path / "traces", FAULTY))
    assert "tracefix clean" in api.convert(path, to="xz", backup=False).report.notices[0]


@pytest.mark.parametrize("first", ["repair-kernel", "repair-list", "process", "convert"])
def test_undo_refuses_after_a_conversion_without_backups(tmp_path, first):
    path = tmp_path / "traces"
    if first == "process":
        api.process(raw_run(path))
    elif first == "convert":
        api.convert(folder(path, VALID), to="tracez")
    elif first == "repair-list":
        api.repair(folder(path, VALID, listing="kernel-1.traceg\nkernel-1.tr"))
    else:
        api.repair(folder(path, FAULTY))
    api.convert(path, to="xz", backup=False)
    converted = snapshot(path, backups=True)
    # A later command can still be undone.
    api.convert(path, to="text")
    api.undo(path)
    for dry_run in (True, False):
        with pytest.raises(
            TracefixError, match=r"convert --no-backup has replaced.*tracefix clean"
        ):
            api.undo(path, dry_run=dry_run)
    assert snapshot(path, backups=True) == converted
    api.clean(path)
    assert api.undo(path) == []


def test_undo_works_after_a_conversion_that_deleted_nothing(tmp_path):
    api.repair(path := folder(tmp_path / "traces", FAULTY))
    api.convert(path, to="text", backup=False)
    assert api.undo(path)[0].restored == ["kernel-1.traceg"]
