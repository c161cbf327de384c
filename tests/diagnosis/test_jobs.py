"""The files and folders that `diagnose` takes."""

import gzip
import lzma
from collections import Counter

import pytest

from tests.support.simulator_logs import (
    FINISHED,
    LANES_LEFT,
    banner,
    excerpt,
    launch,
    options,
    simulated,
)
from tests.support.traces import FAULTY, VALID, folder
from tracefix import api
from tracefix.errors import TracefixError
from tracefix.trace.kernel import Kernel

FAILING = banner("1.3") + simulated("./traces", [160]) + launch("./traces", 2)


@pytest.fixture
def traces(tmp_path):
    return folder(tmp_path / "hw" / "traces", VALID, FAULTY)


def run_folder(path, traces, stdout=None, stderr=LANES_LEFT, names=("app.o7", "app.e7")):
    """As `run_simulations.py` leaves it."""
    path.mkdir(parents=True)
    (path / "traces").symlink_to(traces)
    (path / "gpgpusim.config").write_text("")
    (path / "gpgpu_inst_stats.txt").write_text("kernel line : count latency\n")
    for name, text in zip(names, (stdout, stderr), strict=True) if stdout else ():
        encode = {"gz": gzip.compress, "xz": lzma.compress}.get(name[-2:], bytes)
        (path / name).write_bytes(encode(text.encode()))
    return path


def finished(release="dev25", **values):
    return banner(release) + options(**values) + simulated("./traces", [160, 67]) + FINISHED


@pytest.mark.parametrize(
    "names",
    [
        ("app.v1.o7", "app.v1.e7"),
        ("app.o7.gz", "app.e7"),
        ("app.o7.xz", "app.e7.gz"),
        ("slurm-7.out", "slurm-7.err"),
        ("stdout.txt", "stderr.txt"),
    ],
)
@pytest.mark.parametrize("given", [[0], [1], [0, 1], [1, 0], []])
def test_either_file_both_or_their_folder(tmp_path, traces, cli_json, names, given):
    path = run_folder(tmp_path / "run", traces, FAILING, names=names)
    answer = cli_json("diagnose", *[path / names[at] for at in given] or [path], status=1)
    assert (answer["kernel"], answer["failure"]) == ("kernel-2.traceg", LANES_LEFT.strip())
    assert (answer["complete"], answer["kernels_simulated"]) == (False, 1)
    assert len(answer.get("runs", [])) == (0 if given else 1)


def test_two_files_with_unrelated_names_and_moved_traces(tmp_path, traces, cli_json):
    path = run_folder(tmp_path / "run", "/gone", FAILING, names=("output", "messages"))
    answer = cli_json("diagnose", path / "messages", path / "output", traces, status=1)
    assert (answer["findings"][0]["rule"], "runs" in answer) == ("post-exit", False)


def test_only_the_last_submission_of_a_job_counts(tmp_path, traces):
    path = run_folder(tmp_path / "run", traces, FAILING)
    (path / "app.o10").write_text(finished())
    assert [(run.log, run.complete) for run in api.diagnose(path).runs] == [
        (str(path / "app.o10"), True)
    ]


def test_an_excerpt_gives_way_to_the_jobs_own_files(tmp_path, traces):
    run_folder(tmp_path / "runs" / "a", traces, FAILING)
    (tmp_path / "runs" / "monitor.log").write_text(excerpt("thread block\n", "", job="a/app"))
    assert api.diagnose(tmp_path / "runs" / "monitor.log").findings[0].rule == "post-exit"
    assert len(api.diagnose(tmp_path / "runs").runs) == 1


def test_an_empty_compressed_file_in_a_run_folder_is_passed_over(tmp_path, traces):
    run = run_folder(tmp_path / "run", traces, finished(), "")
    (run / "other.log.gz").write_bytes(gzip.compress(b""))
    assert [each.complete for each in api.diagnose(run).runs] == [True]


@pytest.fixture
def tree(tmp_path, traces):
    root = tmp_path / "sim_run_12.1"
    for name in ("a", "b"):
        run_folder(root / "app" / name, traces, FAILING)
    run_folder(root / "app" / "c", traces, finished(), "")
    run_folder(root / "app" / "d", traces, finished(shmem_size=4096), "")
    run_folder(root / "app" / "queued", traces)
    (run_folder(root / "app" / "truncated", traces) / "app.o7.gz").write_bytes(b"\x1f\x8b\x08")
    (root / "gpgpu-sim-builds").mkdir()
    (root / "accel-sim.out").write_bytes(b"\x7fELF\0\0Accel-Sim [build")
    (root / "app" / "loop").symlink_to(root)
    return root


def test_a_tree_has_one_line_for_each_run_under_its_cause(tree, cli, cli_json):
    answer = cli_json("diagnose", tree, status=1)
    assert [(run["cause"], run["complete"]) for run in answer["runs"]] == [
        *[("trace", False)] * 2,
        *[("none", True)] * 2,
        ("unknown", False),
        ("unknown", None),
    ]
    assert (answer["trace_fault"], answer["complete"], len(answer["findings"])) == (True, False, 1)
    text = cli("diagnose", tree).stdout
    assert text.startswith("cause: the trace (post-exit), 2 runs\n")
    assert f"  {tree}/app/b/app.o7: 1 of 2 kernels, at kernel-2.traceg\n" in text
    assert text.count("error: post-exit") == 1
    assert text.endswith("6 runs: 2 complete, 3 failed or incomplete, 1 not audited\n")


def test_a_shared_trace_is_read_once_for_all_releases_and_configurations(tree, monkeypatch):
    scans, scan = Counter(), Kernel._scan

    def counting(kernel, *arguments):
        yield from scan(kernel, *arguments)
        scans[kernel.name] += 1

    monkeypatch.setattr(Kernel, "_scan", counting)
    api.diagnose(tree, jobs=1)
    assert scans == {"kernel-1.traceg": 1, "kernel-2.traceg": 1}


def test_require_complete(tree, cli):
    done, queued = [tree / "app" / name for name in ("c", "d")], tree / "app" / "queued"
    cli("diagnose", *done, "--require-complete", status=0)
    cli("diagnose", *done, queued, status=0)
    cli("diagnose", *done, queued, "--require-complete", status=1)


def test_a_folder_without_logs_is_refused(traces):
    with pytest.raises(TracefixError, match="there is no log"):
        api.diagnose(traces)


def test_a_name_in_a_tree_is_only_text(tmp_path, traces, cli):
    for name in ("a\x1b[2J", "b"):
        run_folder(tmp_path / "runs" / name, traces, FAILING)
    assert "\x1b[2J" not in cli("diagnose", tmp_path / "runs", color=True).stdout


@pytest.fixture
def moved(tmp_path):
    """The traces of two applications, of which only the first has an error."""
    folder(tmp_path / "data" / "bfs" / "traces", VALID, FAULTY)
    folder(tmp_path / "data" / "lud" / "traces", VALID, VALID)
    return tmp_path / "data"


@pytest.mark.parametrize(("name", "cause"), [("bfs", "trace"), ("lud", "unknown")])
@pytest.mark.parametrize("by", ["link", "run folder"])
def test_a_run_gets_its_own_traces_from_a_tree(tmp_path, moved, name, cause, by):
    place, link = ("run", f"/gone/{name}/traces") if by == "link" else (name, "/gone")
    path = run_folder(tmp_path / "runs" / place, link, FAILING)
    diagnosis = api.diagnose(path / "app.o7", moved)
    assert (diagnosis.cause, diagnosis.kernels_listed) == (cause, 2)


def test_traces_are_not_guessed(tmp_path, moved, monkeypatch):
    log = run_folder(tmp_path / "run", "/gone", FAILING) / "app.o7"
    assert api.diagnose(log, moved).kernels_listed is None
    monkeypatch.chdir(moved / "bfs")
    assert api.diagnose(log).kernels_listed is None


def test_a_folder_is_preferred_to_a_copy_inside_it(tmp_path):
    named = folder(tmp_path / "bfs", VALID, FAULTY)
    folder(named / "backup", VALID, VALID)
    log = run_folder(tmp_path / "run", "/gone", FAILING) / "app.o7"
    assert api.diagnose(log, named).cause == "trace"
