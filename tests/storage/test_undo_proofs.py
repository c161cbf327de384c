"""`undo` deletes only what it can prove to be reproducible, and restores only intact backups."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.faults import killed_before_the_end
from tests.support.traces import FIXTURES, snapshot
from tests.support.tracing_runs import (
    OTHER_PROCESS,
    as_format_1,
    post_process,
    replace_folder,
    trace,
)
from tracefix import api

KERNEL = "kernel-1.traceg"
BACKUP = f".tracefix/0001/files/1-{KERNEL}"
OUTPUT_COMMANDS = ["repair", "select", "convert --to text", "select --reproduce post-exit"]


@pytest.fixture
def path(tmp_path):
    return post_process(tmp_path / "traces")


@pytest.fixture
def refused(cli, tmp_path):
    """Assert that `undo` gives a reason with these words, and changes nothing anywhere."""

    def check(path, words):
        before = snapshot(tmp_path, backups=True)
        assert words in cli("undo", path, status=2).stderr
        assert words in cli("undo", path, "--last", "--dry-run", status=2).stderr
        assert snapshot(tmp_path, backups=True) == before

    return check


@pytest.mark.parametrize("command", ["repair", "repair --drop-after-exit", "process"])
def test_an_ordinary_undo_leaves_no_trace(command, tmp_path, cli):
    path = trace(tmp_path) if command == "process" else post_process(tmp_path, keep_raw=True)
    before, names = snapshot(path), os.listdir(path)
    cli(*command.split(), path, status=0)
    cli("undo", path, status=0)
    assert snapshot(path) == before
    assert sorted(os.listdir(path)) == sorted(names)


@pytest.mark.parametrize("command", [*OUTPUT_COMMANDS, "select --unique", "convert --to tracez"])
def test_an_ordinary_output_is_emptied(command, path, tmp_path, cli):
    cli(*command.split(), path, "-o", tmp_path / "out", status=0)
    cli("undo", tmp_path / "out", status=0)
    assert os.listdir(tmp_path / "out") == []


def test_a_copied_or_moved_folder_is_undone(path, tmp_path, cli):
    before = snapshot(path)
    cli("repair", path, status=0)
    copy = shutil.copytree(path, tmp_path / "copy", copy_function=shutil.copyfile)
    for folder in (copy, path.rename(tmp_path / "moved")):
        cli("undo", folder, status=0)
        assert snapshot(folder, backups=True) == before


# Sources


def link_folder(source, output):
    shutil.rmtree(source)
    source.symlink_to(output)


def link_files(source, output):
    for file in output.glob("kernel*"):
        (source / file.name).unlink()
        (source / file.name).symlink_to(file)


@pytest.mark.parametrize("command", OUTPUT_COMMANDS)
@pytest.mark.parametrize("swap", [replace_folder, link_folder, link_files])
def test_the_output_took_the_place_of_its_source(command, swap, path, tmp_path, cli, refused):
    output = tmp_path / "fixed"
    cli(*command.split(), path, "-o", output, status=0)
    swap(path, output)
    refused(output if output.exists() else path, "only copy")


def test_a_hard_link_in_the_place_of_the_source_is_a_second_copy(path, tmp_path, cli):
    before, output = snapshot(path), tmp_path / "out"
    cli("select", path, "-o", output, status=0)
    (path / KERNEL).unlink()
    os.link(output / KERNEL, path / KERNEL)
    cli("undo", output, status=0)
    assert (snapshot(path), os.listdir(output)) == (before, [])


def test_the_source_was_traced_again_with_the_same_size(tmp_path, cli, refused):
    path = trace(tmp_path / "traces", run=1)
    cli("process", path, "-o", tmp_path / "run1", status=0)
    times = {file: file.stat() for file in path.iterdir()}
    trace(path, run=2)
    for file, status in times.items():
        assert file.stat().st_size == status.st_size
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    refused(tmp_path / "run1", "has been changed since")


def test_a_list_whose_source_is_gone_is_set_aside(tmp_path, cli):
    path = trace(tmp_path)
    cli("process", path, status=0)
    listing = (path / "kernelslist.g").read_bytes()
    (path / "kernelslist").unlink()
    output = cli("undo", path, status=0).stdout
    kept = path / ".tracefix/set-aside/1-kernelslist.g"
    assert f"kernelslist.g is set aside as {kept}" in output
    assert kept.read_bytes() == listing


def test_the_backup_of_a_source_that_was_repaired_since_is_a_proof(path, tmp_path, cli):
    cli("select", path, "-o", tmp_path / "out", status=0)
    cli("repair", path, status=0)
    cli("undo", tmp_path / "out", status=0)
    assert os.listdir(tmp_path / "out") == []


def test_two_outputs_are_not_each_other_s_proof(tmp_path, cli):
    first, second = post_process(tmp_path / "a"), tmp_path / "b"
    cli("convert", first, "-o", second, "--to", "text", status=0)
    shutil.rmtree(first)
    cli("convert", second, "-o", first, "--to", "text", status=0)
    before = snapshot(tmp_path, backups=True)
    assert "only copy" in cli("undo", tmp_path, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before


# Backups


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize("relative", [False, True])
def test_the_backup_is_a_link_whose_target_is_gone(
    format_1, relative, path, tmp_path, cli, refused
):
    stored = (path / KERNEL).rename(tmp_path / "stored")
    (path / KERNEL).symlink_to("../stored" if relative else stored)
    cli("repair", path, status=0)
    if format_1:
        as_format_1(path)
    stored.rename(tmp_path / "away")
    refused(path, "is a link whose target is gone")
    stored.symlink_to(path / KERNEL)
    refused(path, "is a link whose target is gone")
    (tmp_path / "away").replace(stored)
    cli("undo", path, status=0)
    assert (path / KERNEL).samefile(stored)


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize("size", [0, 100, 700])
def test_the_backup_was_truncated(format_1, size, path, cli, refused):
    cli("repair", path, status=0)
    if format_1:
        as_format_1(path)
    os.truncate(path / BACKUP, size)
    refused(path, "has been truncated")


def test_format_1_restores_a_kernel_that_was_truncated_before_its_salvage(path, cli):
    os.truncate(path / KERNEL, 700)
    before = snapshot(path)
    cli("repair", path, "--salvage", status=0)
    as_format_1(path)
    cli("undo", path, status=0)
    assert snapshot(path) == before


def test_the_backup_was_rewritten_through_a_hard_link(path, tmp_path, cli, refused):
    copy = shutil.copytree(path, tmp_path / "copy", copy_function=os.link)
    cli("repair", path, status=0)
    (copy / KERNEL).write_bytes((copy / KERNEL).read_bytes().replace(b"R1", b"R7"))
    refused(path, "truncated or rewritten")


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize("purge", [os.unlink, lambda backup: shutil.rmtree(backup.parent)])
def test_the_backup_was_purged(format_1, purge, path, cli, refused):
    cli("repair", path, status=0)
    if format_1:
        as_format_1(path)
    purge(path / BACKUP)
    refused(path, "is missing")


def test_the_journal_was_purged_too(path, cli):
    cli("repair", path, status=0)
    (path / BACKUP).unlink()
    (path / ".tracefix/0001/journal.jsonl").unlink()
    assert "has no journal, so no file is restored" in cli("undo", path, status=0).stdout


def test_an_interrupted_repair_that_is_finished_with_other_flags(path):
    before = snapshot(path)
    killed_before_the_end(lambda: api.repair(path), path)
    api.repair(path, relabel=75)
    (undone,) = api.undo(path)
    assert snapshot(path) == before
    assert list(undone.set_aside) == [KERNEL]


# Tracing again


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize(
    "second_run", [{}, {"keep_raw": True}, {"kernels": 2}, {"kernels": 1, **OTHER_PROCESS}]
)
def test_the_folder_was_traced_again(format_1, second_run, path, cli, refused):
    cli("repair", path, status=0)
    if format_1:
        as_format_1(path)
    post_process(path, run=2, **second_run)
    for file in path.glob("[ks]*"):
        os.utime(file, (file.stat().st_mtime + 60,) * 2)
    refused(path, "traced again")


def test_the_folder_was_traced_again_and_not_yet_grouped(tmp_path, cli, refused):
    path = post_process(tmp_path, keep_raw=True)
    cli("repair", path, status=0)
    trace(path, run=2)
    refused(path, "traced again")


@pytest.mark.parametrize("format_1", [False, True])
def test_the_folder_was_traced_again_under_other_names(format_1, tmp_path, cli, refused):
    path = shutil.copytree(FIXTURES / "mlp", tmp_path / "traces")
    cli("repair", path, status=0)
    if format_1:
        as_format_1(path)
    next(path.glob("stats*")).unlink()
    for file in list(path.glob("kernel-*")):
        file.rename(file.with_name(file.name.replace("ctx_0x4", "ctx_0x5")))
    refused(path, "traced again")


@pytest.mark.parametrize("format_1", [False, True])
def test_the_only_kernel_has_other_addresses(format_1, tmp_path, cli, refused):
    path = post_process(tmp_path / "traces", kernels=1)
    cli("repair", path, status=0)
    if format_1:
        as_format_1(path)
    for file in post_process(path, run=2, kernels=1).glob("[ks]*"):
        os.utime(file, (1e9, 1e9))
    refused(path, "different addresses")


def test_the_output_of_stats_is_not_taken_for_the_tracer_s(tmp_path, cli):
    path = shutil.copytree(FIXTURES / "mlp", tmp_path / "traces")
    cli("repair", path, status=0)
    (path / "stats.csv").write_text(cli("stats", path, "--format", "csv").stdout)
    assert "1 file restored" in cli("undo", path, status=0).stdout


def test_an_edit_is_not_taken_for_another_run(path, cli):
    before = snapshot(path)
    cli("repair", path, status=0)
    edited = (path / KERNEL).read_bytes().replace(b"R1", b"R7")
    (path / KERNEL).write_bytes(edited)
    for file in path.glob("[ks]*"):
        file.touch()
    (undone,) = api.undo(path)
    assert snapshot(path) == before
    assert undone.edited == [KERNEL]
    assert Path(undone.set_aside[KERNEL]).read_bytes() == edited


def test_a_repair_does_not_go_on_with_one_of_an_earlier_run(path, cli):
    killed_before_the_end(lambda: api.repair(path), path)
    second_run = snapshot(post_process(path, run=2))
    cli("repair", path, status=0)
    cli("undo", path, status=0)
    assert snapshot(path) == second_run


# Stored formats


@pytest.mark.parametrize("version", [1, 2])
def test_the_example_of_each_format_is_undone_to_the_byte(version, tmp_path):
    fixture = FIXTURES / f"backup-format-{version}"
    path = shutil.copytree(fixture / "repaired", tmp_path / "traces")
    written = snapshot(path)
    (undone,) = api.undo(path)
    assert undone.command == "repair"
    assert sorted(undone.restored) == [KERNEL, "kernel-2.traceg", "kernelslist.g"]
    assert undone.removed == ["kernel-3.traceg"]
    assert snapshot(path) == snapshot(FIXTURES / "backup-format-1/original")
    # Format 1 has no digests, so nothing that the command wrote may be deleted.
    assert sorted(undone.set_aside) == (sorted(undone.restored + undone.removed) * (version == 1))
    kept = snapshot(path, backups=True)
    assert all(
        kept[os.path.relpath(at, path)] == written[name] for name, at in undone.set_aside.items()
    )
    assert (path / ".tracefix").exists() == (version == 1)


def test_format_1_sets_aside_what_a_source_of_the_same_size_cannot_prove(tmp_path, cli):
    path, output = trace(tmp_path / "traces", run=1), tmp_path / "run1"
    cli("process", path, "-o", output, status=0)
    as_format_1(output)
    written = snapshot(output)
    trace(path, run=2)
    assert "is set aside as" in cli("undo", output, status=0).stdout
    assert sorted(snapshot(output / ".tracefix/set-aside", backups=True).values()) == sorted(
        written.values()
    )


def test_format_1_is_refused_where_the_output_took_the_place_of_its_source(
    path, tmp_path, cli, refused
):
    cli("repair", path, "-o", tmp_path / "fixed", status=0)
    as_format_1(tmp_path / "fixed")
    replace_folder(path, tmp_path / "fixed")
    refused(path, "only copy")


def test_an_unfinished_journal_of_format_1_is_gone_on_with(tmp_path):
    path = shutil.copytree(FIXTURES / "backup-format-1/repaired", tmp_path / "traces")
    journal = path / ".tracefix/0001/journal.jsonl"
    journal.rename(journal.with_name("unfinished.jsonl"))
    (path / ".tracefix/0001/files/4-kernelslist.g").replace(path / "kernelslist.g")
    assert api.repair(path).written == [str(path / "kernelslist.g")]
    api.undo(path)
    assert snapshot(path) == snapshot(FIXTURES / "backup-format-1/original")
