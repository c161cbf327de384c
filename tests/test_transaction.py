"""Writing among other processes, links, permissions and records that cannot be trusted."""

import errno
import fcntl
import json
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from faults import (
    FAULTY,
    NOBODY,
    SOUND,
    crashed_run,
    in_child,
    killed_before_the_end,
    raw_run,
)

import traces
from tracefix import api
from tracefix.api import TracefixError
from tracefix.parallel.process_pool import process_pool
from tracefix.repair import kernel as mend
from tracefix.storage.lock import locked
from traces import snapshot

KERNEL = "kernel-1.traceg"
JOURNAL = ".tracefix/0001/journal.jsonl"
OWNER = ".tracefix/owner"
PATIENCE = 60

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
needs_two_users = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")


@pytest.fixture
def path(tmp_path):
    return traces.folder(tmp_path / "traces", FAULTY, SOUND)


def failing(number):
    def call(*_):
        raise OSError(number, os.strerror(number))

    return call


# Other processes

STUCK_REPAIR = """
import os, sys, time
from tracefix.cli.main import run
from tracefix.repair import kernel as mend
from tracefix.parallel import runner as workers

def stick(*_, **__):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

workers.MIN_POOL_BYTES, mend.stage = 0, stick
run()
"""


@contextmanager
def stuck_repair(path, jobs):
    """A repair with a draft in each worker, and the workers' ids."""
    with subprocess.Popen(
        [sys.executable, "-c", STUCK_REPAIR, "repair", path, "--jobs", str(jobs)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            workers = []
            for _ in range(jobs):
                assert select.select([process.stdout], [], [], PATIENCE)[0]
                workers.append(int(process.stdout.readline()))
            yield process, workers
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("how", "jobs", "status", "message"),
    [
        ("ctrl-c", 1, 130, "interrupted"),
        ("ctrl-c", 2, 130, "interrupted"),
        ("terminate", 1, -signal.SIGTERM, ""),
        ("terminate", 2, -signal.SIGTERM, ""),
        ("kill", 2, -signal.SIGKILL, ""),
        ("kill-worker", 2, 2, "a worker process was killed"),
    ],
)
def test_a_stopped_repair_leaves_no_worker(how, jobs, status, message, tmp_path):
    path = traces.folder(tmp_path, *[FAULTY] * 16)
    before = snapshot(path)
    with stuck_repair(path, jobs) as (process, workers):
        if how == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        elif how == "terminate":
            os.killpg(process.pid, signal.SIGTERM)
        else:
            os.kill(process.pid if how == "kill" else workers[0], signal.SIGKILL)
        # The pipes end only when every worker, each of which holds them, has gone.
        errors = process.communicate(timeout=PATIENCE)[1].decode()
    assert process.returncode == status
    assert message in errors
    assert len(errors.splitlines()) == bool(message), errors
    assert snapshot(path, backups=how != "kill") == before
    assert api.repair(path).ok
    assert not (path / ".tracefix/tmp").exists()


def send_half_an_answer():
    os.write(send_half_an_answer.answers, (1000).to_bytes(4) + b"half")
    os.write(send_half_an_answer.sent, b"!")
    signal.pause()


def test_a_pool_stops_although_an_answer_is_half_sent():
    def child():
        signal.alarm(PATIENCE)
        sent, send_half_an_answer.sent = os.pipe()
        with process_pool(2, lambda _: None) as (pool, _):
            send_half_an_answer.answers = pool._result_queue._writer.fileno()
            pool.submit(send_half_an_answer)
            os.read(sent, 1)
        return "stopped"

    assert in_child(child) == "stopped"


def test_two_writers_exclude_each_other(path, cli):
    with stuck_repair(path, 1):
        for command in ("repair", "process", "undo"):
            assert "another tracefix is writing" in cli(command, path, status=2).stderr
        assert list((path / ".tracefix/tmp").iterdir())
        cli("check", path, status=1)
        cli("repair", path, "--dry-run", status=0)
    cli("repair", path, status=0)


@pytest.mark.parametrize("lockf", [lambda *_: None, failing(errno.ENOSYS)], ids=["local", "absent"])
def test_the_owner_file_excludes_writers_where_the_lock_does_not(lockf, path, cli, monkeypatch):
    monkeypatch.setattr(fcntl, "lockf", lockf)
    with stuck_repair(path, 1) as (process, _):
        for command in ("repair", "undo", "clean"):
            assert f"as process {process.pid}" in cli(command, path, status=2).stderr
    cli("repair", path, status=0)
    cli("undo", path, status=0)
    assert not (path / ".tracefix").exists()


def test_an_owner_on_another_host_is_never_taken_over(path, cli):
    (path / ".tracefix").mkdir()
    (path / OWNER).write_text(json.dumps({"host": "node-17", "pid": 4711}))
    message = cli("repair", path, status=2).stderr
    assert "process 4711 on node-17" in message and f"delete {path / OWNER}" in message
    assert (path / KERNEL).read_bytes() == FAULTY


@needs_proc
@pytest.mark.parametrize(
    "fields", [{"pid": 2**22 + 1}, {"pid": 1, "start_time": "another"}, {"pid": "damaged"}]
)
def test_a_dead_owner_on_this_host_is_taken_over(fields, path, cli):
    (path / ".tracefix").mkdir()
    (path / OWNER).write_text(json.dumps({"host": os.uname().nodename, **fields}))
    cli("repair", path, status=0)
    assert not (path / OWNER).exists()


def test_two_threads_exclude_each_other(path):
    with locked(str(path)), ThreadPoolExecutor(1) as pool:
        assert "another tracefix" in str(pool.submit(api.repair, path).exception())
    assert api.repair(path).ok


@needs_proc
@pytest.mark.parametrize("arguments", [["repair"], ["process"], ["process", "-o", "../out"]])
def test_a_file_that_the_tracer_has_open(arguments, tmp_path, cli, monkeypatch):
    path = raw_run(tmp_path / "traces")
    monkeypatch.chdir(path)
    before = snapshot(tmp_path)
    with open(path / "kernel-2.trace", "ab"):
        assert "still being written" in cli(*arguments, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before
    with open(path / "kernel-2.trace", "rb"):
        cli(*arguments, status=0)


def test_a_file_that_grows_from_another_machine(tmp_path, monkeypatch):
    path, seal = raw_run(tmp_path), mend.stage

    def grow_and_seal(*arguments, like):
        with open(like, "ab") as raw:
            raw.write(b"0 0 0 0 00")
        return seal(*arguments, like=like)

    monkeypatch.setattr(mend, "stage", grow_and_seal)
    with pytest.raises(TracefixError, match="changed while it was read"):
        api.process(path, delete_raw=True)
    assert snapshot(path).keys() == {"kernel-1.trace", "kernel-2.trace", "kernelslist"}


@pytest.mark.parametrize("command", [api.repair, api.process])
@pytest.mark.parametrize("list_exists", [False, True])
def test_a_list_that_is_edited_meanwhile(command, list_exists, tmp_path, monkeypatch):
    path, seal = raw_run(tmp_path), mend.stage
    if list_exists:
        (path / "kernelslist.g").write_text("kernel-1.tr")

    def edit_and_seal(*arguments, like):
        (path / "kernelslist.g").write_text("kernel-2.traceg\n")
        return seal(*arguments, like=like)

    monkeypatch.setattr(mend, "stage", edit_and_seal)
    with pytest.raises(TracefixError, match=r"kernelslist\.g changed while it was read"):
        command(path)
    assert (path / "kernelslist.g").read_text() == "kernel-2.traceg\n"


# Undo


def test_undo_keeps_what_was_edited_since(tmp_path):
    path = crashed_run(tmp_path)
    before = snapshot(path)
    for turn in (b"first", b"second"):
        api.repair(path)
        for name in (KERNEL, "kernel-3.traceg"):
            (path / name).write_bytes(turn + name.encode())
        (path / "kernel-2.traceg").unlink()
        (undone,) = api.undo(path)
        assert snapshot(path) == before
        assert {name: Path(place).read_bytes() for name, place in undone.set_aside.items()} == {
            name: turn + name.encode() for name in (KERNEL, "kernel-3.traceg")
        }
    assert len(list((path / ".tracefix/edited").iterdir())) == 4


def test_undos_stack(tmp_path):
    path = traces.folder(tmp_path, traces.raw_kernel([[traces.POST_EXIT_WARP]]), suffix=".trace")
    states = []
    for job in (api.process, api.repair):
        states.append((job.__name__, snapshot(path)))
        assert job(path).undoable == [str(path)]
    assert api.repair(path).undoable == []
    for command, state in reversed(states):
        assert [each.command for each in api.undo(path)] == [command]
        assert snapshot(path) == state
    assert api.undo(path) == []
    assert not (path / ".tracefix").exists()


def test_another_command_does_not_join_an_interrupted_one(tmp_path):
    raw = traces.raw_kernel([[traces.POST_EXIT_WARP]])
    path = traces.folder(tmp_path / "traces", raw, suffix=".trace")
    killed_before_the_end(lambda: api.process(path), path)
    api.repair(path)
    assert [api.undo(path)[0].command for _ in range(2)] == ["repair", "process"]


@pytest.mark.parametrize("raw", ["kernel-2.trace", "kernel-3.trace"])
@pytest.mark.parametrize("loss", ["deleted", "changed"])
def test_undo_is_refused_when_the_raw_file_is_gone(raw, loss, tmp_path, cli):
    path = crashed_run(tmp_path)
    api.repair(path)
    (path / raw).unlink()
    if loss == "changed":
        (path / raw).write_bytes(b"traced again")
    before = snapshot(path, backups=True)
    assert f"{raw} has been {loss}" in cli("undo", path, status=2).stderr
    assert snapshot(path, backups=True) == before


def test_undo_of_an_output_is_refused_when_its_source_is_gone(path, tmp_path):
    api.convert(path, tmp_path / "out", to="xz")
    shutil.rmtree(path)
    with pytest.raises(TracefixError, match="only copy"):
        api.undo(tmp_path / "out")
    assert len(snapshot(tmp_path / "out")) == 3


def test_undo_is_not_offered_where_it_would_be_refused(tmp_path, path):
    assert api.process(raw_run(tmp_path / "raw"), delete_raw=True).undoable == []
    assert api.repair(path, backup=False).undoable == []
    assert not (path / ".tracefix").exists()


def test_undo_keeps_a_backup_that_no_record_names(path):
    api.repair(path)
    (path / ".tracefix/0001/files/stray").write_bytes(b"precious")
    with pytest.raises(TracefixError, match="does not name"):
        api.undo(path)
    assert (path / ".tracefix/0001/files/stray").read_bytes() == b"precious"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "needs a newer tracefix"),
        ('"file"', "file", "is damaged"),
        (f'"file": "{KERNEL}"', '"file": 7', "is damaged"),
        (f'"file": "{KERNEL}"', '"file": "\\ud800/x"', "is damaged"),
        ('"sources": [', '"sources": [7, ', "is damaged"),
        ('"path": "', '"path": "\\u0000', "is damaged"),
        ('"started": "', '"started": "x', "is damaged"),
        ('"samples": ', '"samples": 7, "more": ', "is damaged"),
        ('"backup": "', '"backup": "../../', "is damaged"),
        ("]}\n", "]", "cut short"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused(old, new, message, path, cli):
    api.repair(path)
    (path / JOURNAL).write_text((path / JOURNAL).read_text().replace(old, new))
    (path / "kernel-2.traceg").write_bytes(FAULTY)
    before = snapshot(path, backups=True)
    for command in ("undo", "repair"):
        assert message in cli(command, path, status=2).stderr
    assert snapshot(path, backups=True) == before


# Links and modes


def linked(store, path, link):
    path.mkdir()
    for file in store.iterdir():
        link(file, path / file.name)
    return path


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("backup", [True, False])
def test_a_store_is_not_changed_through_links(link, backup, tmp_path):
    store = crashed_run(tmp_path / "store")
    path, before = linked(store, tmp_path / "traces", link), snapshot(store)
    assert api.repair(path, backup=backup).ok
    assert api.check(path).ok
    assert snapshot(store, backups=True) == before
    if backup:
        api.undo(path)
        assert snapshot(path, backups=True) == before
        assert all((path / name).samefile(store / name) for name in before)
        assert (path / KERNEL).is_symlink() == (link is os.symlink)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_delete_raw_deletes_only_the_links(link, tmp_path):
    store = raw_run(tmp_path / "store")
    path, before = linked(store, tmp_path / "traces", link), snapshot(store)
    assert api.process(path, delete_raw=True).ok
    assert not list(path.glob("*.trace"))
    assert snapshot(store, backups=True) == before


def test_a_hard_linked_copy_of_an_unfinished_journal_is_not_appended_to(path, tmp_path):
    killed_before_the_end(lambda: api.repair(path), path)
    copy = shutil.copytree(path, tmp_path / "copy", copy_function=os.link)
    before = snapshot(path, backups=True)
    (copy / "kernel-2.traceg").unlink()
    (copy / "kernel-2.traceg").write_bytes(FAULTY)
    assert api.repair(copy).written
    assert snapshot(path, backups=True) == before


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
def test_modes_and_owners_are_kept(mode, tmp_path):
    path = crashed_run(tmp_path)
    owner = (NOBODY, NOBODY) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for file in path.iterdir():
        file.chmod(mode)
        os.chown(file, *owner)
    for job in (api.repair, api.undo):
        job(path)
        found = [file.stat() for file in path.glob("kernel*")]
        assert {(stat.S_IMODE(s.st_mode), s.st_uid, s.st_gid) for s in found} == {(mode, *owner)}


def test_a_file_system_without_modes_owners_or_folder_syncs(path, monkeypatch):
    fsync, refuse = os.fsync, failing(errno.EINVAL)
    monkeypatch.setattr(os, "chmod", failing(errno.ENOTSUP))
    monkeypatch.setattr(os, "chown", refuse)
    monkeypatch.setattr(os, "fsync", lambda fd: refuse() if os.path.isdir(fd) else fsync(fd))
    assert api.repair(path).ok
    assert api.undo(path)[0].restored == [KERNEL]


# Permissions


@pytest.mark.parametrize("was_written_before", [False, True])
def test_a_read_only_folder(was_written_before, as_user):
    faulty = traces.folder(as_user.top / "faulty", FAULTY)
    sound, raw = traces.folder(as_user.top / "sound", SOUND), raw_run(as_user.top / "raw")
    for path in (faulty, sound, raw):
        if was_written_before:
            (path / ".tracefix").mkdir()
            (path / ".tracefix").chmod(0o777)
        path.chmod(0o555)
    before = snapshot(as_user.top, backups=True)
    assert as_user("repair", "sound")[0] == 0
    assert as_user("repair", "faulty", "--dry-run")[0] == 0
    for arguments in (
        ["repair", "faulty"],
        ["process", "raw"],
        ["process", "raw", "--delete-raw"],
        ["process", "raw", "--delete-raw", "-o", "out"],
        ["repair", "faulty", "-o", "sound/out"],
    ):
        status, output = as_user(*arguments)
        assert status == 2
        assert "read-only" in output or "sound/out: Permission denied" in output
    assert snapshot(as_user.top, backups=True) == before
    assert as_user("repair", "faulty", "-o", "out")[0] == 0
    assert api.check(as_user.top / "out").ok


@needs_two_users
@pytest.mark.parametrize("mode", [0o775, 0o2770])
def test_two_users_share_a_folder(mode, as_user):
    path = traces.folder(as_user.top / "traces", FAULTY, FAULTY)
    before = snapshot(path)
    os.chown(path, 0, NOBODY)
    path.chmod(mode)
    for user, name in ((60001, KERNEL), (60002, "kernel-2.traceg")):
        assert as_user("repair", f"traces/{name}", user=user)[0] == 0
    for user in (60001, 60002):
        assert as_user("undo", "traces", user=user)[0] == 0
    assert snapshot(path, backups=True) == before


@needs_two_users
@pytest.mark.parametrize("command", ["repair", "undo", "clean"])
def test_backups_that_another_user_did_not_share(command, as_user):
    path = traces.folder(as_user.top / "traces", FAULTY)
    path.chmod(0o777)
    (path / ".tracefix").mkdir(0o555)
    status, output = as_user(command, "traces")
    assert (status, "read-only" in output, "chmod -R g+rwX" in output) == (2, False, True), output


@pytest.mark.parametrize("name", ["kernel-2.traceg", "kernelslist.g"])
def test_an_unreadable_file_is_an_error_and_stays(name, as_user):
    path = traces.folder(as_user.top / "traces", FAULTY, FAULTY)
    listing = (path / "kernelslist.g").read_bytes()
    path.chmod(0o777)
    (path / name).chmod(0)
    status, output = as_user("repair", "traces")
    assert (status, "Permission denied" in output) == (1, True), output
    (path / name).chmod(0o644)
    assert (path / "kernelslist.g").read_bytes() == listing
    assert (path / "kernel-2.traceg").read_bytes() == FAULTY


def test_an_unreadable_raw_file_is_neither_listed_nor_deleted(as_user):
    path = raw_run(as_user.top / "traces")
    path.chmod(0o777)
    (path / "kernel-2.trace").chmod(0)
    status, output = as_user("process", "traces", "--delete-raw")
    assert (status, "Permission denied" in output) == (1, True), output
    assert (path / "kernelslist.g").read_text() == f"{KERNEL}\n"
    assert [file.name for file in path.glob("*.trace")] == ["kernel-2.trace"]


# Names that lead outside


@pytest.fixture
def outside(tmp_path):
    """A folder that must be the same after the test."""
    folder = traces.folder(tmp_path / "outside", FAULTY)
    (folder / "kernel-2.trace").write_bytes(traces.raw_kernel())
    before = snapshot(folder, backups=True)
    yield folder
    assert snapshot(folder, backups=True) == before
    assert len(os.listdir(folder)) == len(before)


@pytest.mark.parametrize("way", ["../outside", "kernels/../../outside", "kernel-link", None])
@pytest.mark.parametrize(
    "command",
    [
        "repair",
        "repair -o ../out",
        "process --delete-raw",
        "process --delete-raw -o ../out",
        "convert --to xz -o ../out",
        "select -o ../out",
    ],
)
def test_a_list_leads_no_write_outside(way, command, path, outside, cli, monkeypatch):
    (path / "kernels").mkdir()
    (path / "kernel-link").symlink_to(outside)
    way = way or outside
    (path / "kernelslist.g").write_text(f"{way}/{KERNEL}\n{way}/kernel-2.traceg\n")
    (path / "kernelslist").write_text(f"{way}/kernel-2.trace\n")
    monkeypatch.chdir(path)
    cli(*command.split())
    assert set(os.listdir(path.parent)) <= {"traces", "outside", "out"}


def forge(path, *records, state="journal"):
    files = path / ".tracefix/0001/files"
    files.mkdir(parents=True)
    lines = [{"format": 2, "command": "repair", "key": ""}]
    fields = {"xxh3_128": "0", "kernel": False, "sources": []}
    lines += [{"file": name, "backup": backup, **fields} for name, backup in records]
    files.with_name(f"{state}.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
    return files


RECORD_READERS = [("journal", "undo"), ("unfinished", "undo"), ("unfinished", "repair")]


@pytest.mark.parametrize(("state", "command"), RECORD_READERS)
@pytest.mark.parametrize("backup", [None, "1-x"])
@pytest.mark.parametrize(
    "name", [f"../outside/{KERNEL}", "../outside/new", "link/new", None, ".tracefix/lock", ".."]
)
def test_a_record_leads_no_write_outside(name, backup, state, command, path, outside, cli):
    (path / "link").symlink_to(outside)
    files = forge(path, (name or str(outside / KERNEL), backup), state=state)
    (files / "1-x").write_bytes(b"planted")
    assert "leads outside" in cli(command, path, status=2).stderr


@pytest.mark.parametrize(("state", "command"), RECORD_READERS)
def test_a_restored_link_leads_no_write_outside(state, command, path, outside, cli):
    files = forge(path, ("door/new", "1-x"), ("door", "2-door"), state=state)
    (files / "1-x").write_bytes(b"planted")
    (files / "2-door").symlink_to(outside)
    assert "leads outside" in cli(command, path, status=2).stderr


@pytest.mark.parametrize(
    "own",
    ["", "tmp", "lock", "owner", "edited", "set-aside", "0001", "0001/files", "0001/journal.jsonl"],
)
def test_backups_are_not_kept_through_a_link(own, path, outside, cli):
    api.repair(path)
    (path / KERNEL).write_bytes(FAULTY)
    place = path / ".tracefix" / own
    if place.exists():
        place.rename(path / "moved")
    place.symlink_to(outside)
    for command in ["undo"] if own in ("edited", "set-aside") else ["undo", "repair"]:
        assert "symbolic link" in cli(command, path, status=2).stderr


# Outputs and trees


@pytest.mark.parametrize("command", ["repair", "select", "convert --to xz", "process"])
def test_an_output_that_holds_other_traces_is_refused(command, tmp_path, cli):
    path, out = crashed_run(tmp_path / "traces"), traces.folder(tmp_path / "out", SOUND)
    before = snapshot(tmp_path)
    assert "is not empty" in cli(*command.split(), path, "-o", out, status=2).stderr
    assert "is not a folder" in cli(*command.split(), path, "-o", out / KERNEL, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before


def test_an_output_is_gone_on_with_only_by_the_same_command(path, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    killed_before_the_end(lambda: api.repair(path, output=out), out)
    with pytest.raises(TracefixError, match="is not empty"):
        api.repair(path, output=out, drop_after_exit=True)
    assert api.repair(path, output=out).ok
    with pytest.raises(TracefixError, match="is not empty"):
        api.repair(path, output=out)


def test_process_goes_on_in_its_own_output(tmp_path):
    path, out = raw_run(tmp_path / "traces"), tmp_path / "out"
    assert api.process(path, output=out).written
    assert api.process(path, output=out).written == []
    with pytest.raises(TracefixError, match="other traces"):
        api.process(raw_run(tmp_path / "other"), output=out)


@pytest.fixture
def tree(tmp_path):
    crashed_run(tmp_path / "tree/a/traces")
    traces.folder(tmp_path / "tree/b/traces", SOUND)
    raw_run(tmp_path / "tree/c/deep/traces")
    return tmp_path / "tree"


def test_a_tree_in_place(tree):
    before = snapshot(tree)
    assert api.repair(tree).undoable == [str(tree / "a/traces"), str(tree / "c/deep/traces")]
    assert api.check(tree).ok
    assert len(api.undo(tree)) == 2
    assert snapshot(tree, backups=True) == before


@pytest.mark.parametrize("where", ["out", "tree/out"])
def test_a_tree_into_an_output(where, tree, tmp_path):
    before, out = snapshot(tree), tmp_path / where
    assert api.repair(tree, output=out).ok
    assert len(api.check(out).folders) == 3
    api.undo(out)
    assert os.listdir(out) == []
    assert snapshot(tree, backups=True) == before


def test_undo_of_a_tree_is_refused_as_a_whole(tree):
    api.repair(tree)
    (tree / "c/deep/traces/kernel-1.trace").unlink()
    before = snapshot(tree, backups=True)
    with pytest.raises(TracefixError, match="only copy"):
        api.undo(tree)
    assert snapshot(tree, backups=True) == before


def test_a_folder_linked_into_a_tree_is_written_only_when_named(tree, path, cli):
    (tree / "0-link").symlink_to(path)
    assert "is a link out of" in cli("repair", tree, status=2).stderr
    assert api.check(tree / "c").ok
    assert not api.check(path).ok
    assert api.repair(tree / "0-link").ok
    api.undo(tree)
    assert api.check(path).ok


# A second repair changes nothing


def test_drop_broken_never_empties_a_list(path):
    (path / "kernelslist.g").write_text("kernel-9.traceg\n")
    result = api.repair(path, drop_broken=True)
    assert (result.ok, result.written) == (False, [])


def test_a_kernel_that_salvage_cannot_mend_is_not_grouped_twice(tmp_path):
    raw = traces.raw_kernel([[["0000 ffffffff 9 MOV", "0010 ffffffff 9 MOV"]]])[:-3]
    path = traces.folder(tmp_path, raw, suffix=".trace")
    api.repair(path, salvage=True)
    assert api.repair(path, salvage=True).written == []


def test_an_output_that_gets_no_kernel_says_why(tmp_path):
    raw = traces.raw_kernel(grid_dim="what")
    path = traces.folder(tmp_path / "traces", raw, suffix=".trace")
    assert traces.rules_of(api.repair(path, output=tmp_path / "out").report) == ["bad-header"]


def test_an_output_whose_list_names_only_missing_kernels_is_not_ok(tmp_path):
    path = traces.folder(tmp_path / "traces", listing="kernel-1.traceg\nkernel-2.traceg\n")
    (path / "kernel-2.trace").write_bytes(traces.raw_kernel()[:-9])
    assert "missing-kernel" in traces.rules_of(api.repair(path, output=tmp_path / "out").report)
