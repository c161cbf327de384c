"""`process --follow`, beside a stand-in tracer. Each result is compared with a plain `process`."""

import json
import os
import random
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.tracer import Tracer, raw_files, start, wait_until
from tests.support.traces import listed_kernels, rules_of, snapshot
from tests.support.tracing_runs import OTHER_PROCESS, post_process, trace
from tracefix import api
from tracefix.errors import TracefixError
from tracefix.repair.follow import watch, workflow

SEEDS = int(os.environ.get("TRACEFIX_FOLLOW_SEEDS", "6"))
SETS = ["zoo", "zoo-plain", "v6-two-contexts", "v6-graph-once-then", "v6-range", "zoo-window"]
SETS += ["zoo-core", "v6-zoo", "v6-rerun", "v6-opt-spin2", "v6-fault-early"]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(workflow, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(workflow, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(watch, "SETTLE_SECONDS", 0.02)


@pytest.fixture
def tracer_of(shared, tmp_path):
    return lambda name, **options: Tracer(
        shared(f"{name}/raw"), tmp_path / "app/traces", tmp_path / "witness", **options
    )


def follow(path, program, **options):
    """Follow a forked program to its end, and require that none of its assertions failed."""
    try:
        return api.process(path, follow=True, pid=program.pid, jobs=1, **options)
    finally:
        program.join(60)
        assert program.exitcode in (0, -signal.SIGKILL)


def until_exists(*paths):
    """Start a program that ends once the files exist."""
    return start(wait_until, lambda: all(path.exists() for path in paths))


def problems(result):
    return [(finding.rule, finding.file, finding.message) for finding in result.report.findings]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_result_is_that_of_plain_process_whoever_is_killed(tracer_of, tmp_path, seed):
    chance = random.Random(seed)
    tracer = tracer_of(
        SETS[seed % len(SETS)],
        seed=seed,
        pause=chance.choice([0.002, 0.01, 0.02]),
        mortality=chance.choice([0, 0.02, 0.05]),
    )
    options = {"delete_raw": chance.random() < 0.6, "salvage": chance.random() < 0.25}
    options["to"] = chance.choice([None, None, "text", "xz"])
    output = tmp_path / "out" if chance.random() < 0.25 else None
    program = start(tracer.run)
    for _ in range(chance.randrange(4)):
        follower = start(
            api.process, tracer.folder, follow=True, pid=program.pid, output=output, **options
        )
        time.sleep(chance.uniform(0.05, 0.4))
        follower.kill()
        follower.join()
    result = follow(tracer.folder, program, output=output, **options)

    plain = shutil.copytree(tracer.what_was_traced(), tmp_path / "plain")
    expected = api.process(plain, output=output and tmp_path / "plain-out", **options)
    assert snapshot(tracer.folder) == snapshot(plain)
    assert problems(result) == problems(expected)
    if output:
        assert snapshot(output) == snapshot(tmp_path / "plain-out")
    elif not options["delete_raw"] and expected.written:
        api.undo(tracer.folder)
        assert snapshot(tracer.folder) == snapshot(tracer.witness)


def test_the_report_is_that_of_plain_process(tracer_of):
    tracer = tracer_of("zoo", pause=0.01)
    result = follow(tracer.folder, start(tracer.run), delete_raw=True)
    expected = api.process(tracer.what_was_traced(), delete_raw=True)
    for part in (
        lambda of: sorted((change.file, change.what) for change in of.changes),
        lambda of: sorted(map(os.path.basename, of.written)),
        lambda of: (of.report.notices, of.report.summary, of.undoable),
    ):
        assert part(result) == part(expected)


@pytest.mark.parametrize("name", ["v6-range", "zoo-plain"])
def test_a_kernel_with_a_complete_row_is_not_read_while_it_is_open(tracer_of, name):
    tracer = tracer_of(name, before_close=lambda _: time.sleep(0.1))
    reports = []
    assert follow(tracer.folder, start(tracer.run), delete_raw=True, on_report=reports.append).ok
    assert not any("truncated-kernel" in rules_of(report) for report in reports)
    assert not raw_files(tracer.folder)


def test_a_writer_that_cannot_be_seen_loses_nothing(tracer_of, monkeypatch):
    monkeypatch.setattr(watch, "kernels_being_written", lambda _: ())
    tracer = tracer_of("zoo-plain", before_close=lambda _: time.sleep(0.1))
    assert follow(tracer.folder, start(tracer.run), delete_raw=True).ok
    api.process(tracer.what_was_traced(), delete_raw=True)
    assert snapshot(tracer.folder) == snapshot(tracer.witness)


def test_delete_raw_frees_each_kernel_while_the_next_is_traced(tracer_of):
    tracer = tracer_of("v6-mlp")
    tracer.before_close = lambda _: wait_until(lambda: len(raw_files(tracer.folder)) == 1)
    assert follow(tracer.folder, start(tracer.run), delete_raw=True).ok
    assert not raw_files(tracer.folder)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("unset-header", {}, "error: implausible-header"),
        ("v6-graph-once-then", {}, "error: cuda-graph"),
        ("zoo-window", {}, "error: missing-exit"),
        ("v6-two-contexts", {}, "error: truncated-kernel"),
        ("v6-off", {}, "traced none. Check its kernel range"),
        ("zoo-core", {"delete_raw": True}, "so the disk may still fill"),
    ],
)
def test_a_problem_is_reported_once_while_the_program_runs(
    shared_copy, tmp_path, name, options, expected
):
    lines, seen = [], tmp_path / "seen"

    def on_report(report):
        lines.extend(f"{finding.severity}: {finding.rule}" for finding in report.findings)
        lines.extend(report.notices)
        if expected in "\n".join(lines):
            seen.touch()

    follow(shared_copy(f"{name}/raw"), until_exists(seen), on_report=on_report, **options)
    assert sum(expected in line for line in lines) == 1


def test_json_stays_one_document(cli, tmp_path):
    program = until_exists(trace(tmp_path) / "kernel-1.traceg")
    result = cli(
        "process", tmp_path, "--follow", "--pid", program.pid, "--format", "json", status=0
    )
    program.join()
    assert json.loads(result.stdout)["summary"]["kernels"] == 3
    assert "error: post-exit" in result.stderr
    assert "\x1b" not in result.stderr


def test_an_error_in_the_last_kernel_is_printed_too(cli, tmp_path):
    program = start(int)
    program.join()
    output = cli("process", trace(tmp_path), "--follow", "--pid", program.pid, status=0).stdout
    assert "is not running on this machine" in output
    assert "error: post-exit" in output


def test_a_tree_that_does_not_exist_yet(tmp_path):
    tree, seen = tmp_path / "tree", tmp_path / "seen"

    def trace_two_programs():
        wait_until(seen.exists)
        for name in "ab":
            wait_until((trace(tree / name / "traces") / "kernel-3.traceg").exists)

    result = follow(tree, start(trace_two_programs), on_report=lambda _: seen.touch())
    assert [verdict.kernels for verdict in result.report.folders] == [3, 3]
    api.undo(tree, last=True)
    assert not list(tree.rglob("*.traceg"))


def test_an_output_with_other_traces_is_refused(tmp_path):
    before = snapshot(post_process(tmp_path / "out", run=2))
    with pytest.raises(TracefixError, match="holds other traces"):
        api.process(trace(tmp_path / "in"), output=tmp_path / "out", follow=True, pid=os.getpid())
    assert snapshot(tmp_path / "out") == before


@pytest.mark.parametrize("delete_raw", [False, True])
def test_tracing_again_into_a_processed_folder(tmp_path, delete_raw):
    later = trace(tmp_path / "later", run=2, kernels=2, **OTHER_PROCESS)
    folder, plain = post_process(tmp_path / "traces"), post_process(tmp_path / "plain")
    tracer = Tracer(later, folder, tmp_path / "witness")
    earlier = (folder / "kernel-1.traceg").read_bytes()
    tracer.before_close = lambda name: wait_until(
        lambda: name == "kernel-1.trace" or (folder / "kernel-1.traceg").read_bytes() != earlier
    )
    assert follow(folder, start(tracer.run), delete_raw=delete_raw).ok

    before = snapshot(shutil.copytree(tracer.what_was_traced(), plain, dirs_exist_ok=True))
    api.process(plain, delete_raw=delete_raw)
    assert snapshot(folder) == snapshot(plain)
    if not delete_raw:
        api.undo(folder)
        assert snapshot(folder) == before


def interrupt_once_there_is(path):
    def interrupt():
        wait_until(path.exists)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()


def test_ctrl_c_finishes_the_folder(cli, tmp_path):
    handler = signal.getsignal(signal.SIGINT)
    interrupt_once_there_is(trace(tmp_path / "traces") / "kernel-1.traceg")
    cli("process", tmp_path / "traces", "--follow", status=0)
    api.process(trace(tmp_path / "plain"))
    assert snapshot(tmp_path / "traces") == snapshot(tmp_path / "plain")
    assert signal.getsignal(signal.SIGINT) is handler


def test_ctrl_c_writes_no_list_while_a_kernel_is_being_traced(cli, tmp_path):
    before = snapshot(trace(tmp_path))
    with open(tmp_path / "kernel-3.trace", "ab"):
        interrupt_once_there_is(tmp_path / "kernel-2.traceg")
        assert (
            "the tracer is still running" in cli("process", tmp_path, "--follow", status=130).stdout
        )
    assert snapshot(tmp_path).keys() - before.keys() == {"kernel-1.traceg", "kernel-2.traceg"}
    assert api.process(tmp_path).ok
    api.undo(tmp_path)
    assert snapshot(tmp_path) == before


def test_ctrl_c_between_launches_lists_the_kernels_so_far(cli, tmp_path):
    interrupt_once_there_is(trace(tmp_path) / "kernel-1.traceg")
    output = cli("process", tmp_path, "--follow", "--pid", os.getpid(), status=0).stdout
    assert "is still running. If it traces more kernels" in output
    assert len(listed_kernels(tmp_path)) == 3


def test_the_lock_is_held_between_kernels(tmp_path):
    def try_to_repair():
        wait_until((tmp_path / "kernel-3.traceg").exists)
        with pytest.raises(TracefixError, match="another tracefix is writing"):
            api.repair(tmp_path)

    assert follow(trace(tmp_path), start(try_to_repair)).ok


def test_the_post_processor_may_follow_a_program_that_ends_at_once(tmp_path, monkeypatch):
    (tmp_path / "run.sh").write_text("./app ; /tool/post-traces-processing traces/kernelslist\n")
    before = snapshot(trace(tmp_path / "traces"))
    is_running = iter([True])
    monkeypatch.setattr(
        "tracefix.repair.follow.ending.watch_process", lambda _: lambda: next(is_running, False)
    )
    with pytest.raises(TracefixError, match="would overwrite the grouped kernel"):
        api.process(tmp_path, follow=True, pid=os.getpid(), delete_raw=True)
    assert snapshot(tmp_path / "traces") == before


def test_no_raw_file_is_deleted_that_upstreams_post_processor_will_look_for(tmp_path):
    (tmp_path / "run.sh").write_text("./app ; /tool/post-traces-processing traces/kernelslist\n")
    before = snapshot(trace(tmp_path / "traces"))
    with pytest.raises(TracefixError, match="would overwrite the grouped kernel"):
        api.process(tmp_path, follow=True, pid=os.getpid(), delete_raw=True)
    assert snapshot(tmp_path / "traces") == before
    program = until_exists(tmp_path / "out/kernel-3.traceg")
    assert follow(tmp_path / "traces", program, delete_raw=True, output=tmp_path / "out").ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([".", "--follow", "--delete-raw"], "needs --pid"),
        ([".", "--pid", "1"], "needs --follow"),
        ([".", "--follow", "--pid", "0"], "not the id of a process"),
        (["kernelslist", "--follow"], "needs the path of a folder"),
    ],
)
def test_bad_arguments(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(trace(tmp_path))
    before = snapshot(tmp_path, backups=True)
    assert message in cli("process", *arguments, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before


def test_a_thread_that_nothing_could_stop_is_refused(tmp_path):
    with ThreadPoolExecutor() as pool, pytest.raises(TracefixError, match="needs a pid"):
        pool.submit(api.process, tmp_path, follow=True).result()
