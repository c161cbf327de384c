"""`clean`, which deletes backups and files that were set aside."""

import os
import shutil

from tests.support.faults import KILLED, Disk, without_hard_links
from tests.support.traces import snapshot
from tracefix import api


def folders_of(undone):
    return [each.folder for each in undone]


def test_clean_deletes_backups_and_files_set_aside(project, cli, cli_json):
    api.repair(".")
    (project / "a/traces/kernel-1.traceg").write_bytes(b"edited")
    api.undo("a")
    files, everything = snapshot(project), snapshot(project, backups=True)
    planned = cli_json("clean", "--dry-run", status=0)
    assert "That frees" in cli("clean", "-n", status=0).stdout
    assert snapshot(project, backups=True) == everything
    assert cli_json("clean", status=0) == planned | {"dry_run": False}
    counts = [(each["backups"], each["set_aside"]) for each in planned["cleaned"]]
    assert counts == [(0, 1), (1, 0), (1, 0)]
    assert snapshot(project, backups=True) == files
    assert not list(project.rglob(".tracefix"))
    assert cli("clean", status=0).stdout == "Nothing to clean.\n"


def test_a_backup_with_another_hard_link_frees_nothing(project):
    api.repair("a")
    backup = project / "a/traces/.tracefix/0001/files/1-kernel-1.traceg"
    (alone,) = api.clean("a", dry_run=True)
    os.link(backup, project / "second-name")
    (linked,) = api.clean("a", dry_run=True)
    assert alone.bytes_freed - linked.bytes_freed == backup.stat().st_blocks * 512


def test_clean_does_not_follow_links(project):
    api.repair(".")
    (project / "a/link").symlink_to(project / "b")
    (project / "a/traces/.tracefix/0001/files/9-link").symlink_to(project / "c")
    before = {name: snapshot(project / name, backups=True) for name in "bc"}
    assert folders_of(api.clean("a")) == ["a/traces"]
    assert {name: snapshot(project / name, backups=True) for name in "bc"} == before


def test_clean_gets_a_folder_with_a_damaged_journal_going_again(project, cli):
    api.repair("a")
    (project / "a/traces/.tracefix/0001/journal.jsonl").write_text("garbage\n")
    cli("repair", "a", status=2)
    cli("clean", "a", status=0)
    cli("repair", "a", status=0)


def test_clean_after_a_kill_keeps_every_kernel(project, monkeypatch):
    monkeypatch.setattr(os, "link", without_hard_links)
    names, spare = snapshot(project / "a").keys(), shutil.copytree("a", "spare")
    steps = Disk().run(lambda: api.repair("a"))
    for at in (at for at, step in enumerate(steps, 1) if step[0] == "rename"):
        shutil.rmtree("a")
        shutil.copytree(spare, "a")
        assert Disk("kill", at).run(lambda: api.repair("a")) == KILLED
        api.clean("a")
        assert snapshot(project / "a", backups=True).keys() == names
