import shutil
import tracemalloc

import pytest

from tests.rules.cases import CASES
from tests.support.cases import K2
from tests.support.simulator_logs import (
    DEADLOCK,
    FINISHED,
    LANES_LEFT,
    banner,
    diagnose,
    excerpt,
    launch,
    run,
)
from tests.support.traces import FAULTY, VALID, VALID_WARP, folder, kernel, one_warp
from tracefix import api
from tracefix.rules.registry import CAUSES
from tracefix.simulators.messages import OUT_OF_MEMORY

STATISTICS = "L2_cache_bank[0]: Access = 0, Miss = 0, Miss_rate = -nan, Pending_hits = 0\n"


@pytest.fixture
def traces(tmp_path):
    """Kernels 2 and 4 have lines after their EXIT."""
    return folder(tmp_path / "app" / "traces", VALID, FAULTY, VALID, FAULTY)


def assert_blames_kernel_2(diagnosis):
    assert (diagnosis.trace_fault, diagnosis.kernel) == (True, K2), diagnosis
    (finding,) = diagnosis.findings
    assert (finding.rule, finding.file, finding.line) == ("post-exit", K2, 25)
    assert finding.fix.startswith("tracefix repair")


@pytest.mark.parametrize("release", [None, "1.2", "1.3"])
@pytest.mark.parametrize("ending", [LANES_LEFT, DEADLOCK])
def test_the_running_kernel_is_blamed_with_its_line_and_fix(traces, ending, release):
    assert_blames_kernel_2(diagnose(run(traces, 2, ending, release)))


def test_from_a_file_and_from_stdin(traces, tmp_path, cli, cli_json):
    log = run(traces, 2, LANES_LEFT)
    (tmp_path / "job.out").write_text(log)
    answer = cli_json("diagnose", tmp_path / "job.out", status=1)
    assert answer == cli_json("diagnose", "-", input=log)
    assert (answer["trace_fault"], answer["kernel"]) == (True, K2)
    assert "kernel-2.traceg:25" in cli("diagnose", "-", input=log).stdout
    cli("diagnose", tmp_path / "absent.out", status=2)


def test_colours_windows_line_ends_and_curly_quotes(traces):
    log = run(traces, 2, LANES_LEFT.replace("`", "\u2018").replace("'", "\u2019"))
    assert_blames_kernel_2(diagnose(log.replace("\n", "\x1b[0m\r\n")))


@pytest.mark.parametrize("before", [0, 3_000, 5_000, 9_000, 30_000])
@pytest.mark.parametrize("after", [0, 5_000, 30_000])
def test_a_long_log_loses_neither_the_kernel_nor_the_failure(traces, before, after):
    log = run(traces, 1, STATISTICS * before + launch(traces, 2) + STATISTICS * after + LANES_LEFT)
    assert_blames_kernel_2(diagnose(log))


def test_a_failure_buried_by_later_output(traces):
    padding = STATISTICS * 30_000
    log = run(traces, 1, padding + launch(traces, 2) + LANES_LEFT + padding)
    assert_blames_kernel_2(diagnose(log))


def test_a_huge_log_is_not_held(traces):
    block = (STATISTICS * 13_000).encode()
    parts = [run(traces, 1, "").encode(), *[block] * 100, (launch(traces, 2) + LANES_LEFT).encode()]

    class Stream:
        def read(self, size):
            return parts.pop(0) if parts else b""

    tracemalloc.start()
    diagnosis = api.diagnose(Stream())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_blames_kernel_2(diagnosis)
    assert peak < 30 << 20


@pytest.mark.parametrize("width", [1000, 72, 40])
@pytest.mark.parametrize("lines", [3, 10, 20])
def test_the_job_monitors_excerpt(traces, lines, width):
    log = excerpt(run("./traces", 2, ""), LANES_LEFT, lines, width)
    assert_blames_kernel_2(diagnose(log, traces))


def test_an_excerpt_leads_to_its_jobs_traces(traces):
    log = excerpt(run("./traces", 2, ""), LANES_LEFT, 3, job=traces.parent / "app")
    assert_blames_kernel_2(diagnose(log))


def test_an_excerpt_of_several_jobs_is_about_each(traces):
    second = excerpt(run("./traces", 3, "unsupported binary version: 89\n"), "")
    log = "a table of jobs\n" + second + excerpt(run("./traces", 2, ""), LANES_LEFT)
    diagnosis = diagnose(log, traces)
    assert_blames_kernel_2(diagnosis)
    assert [(each.cause, each.kernel) for each in diagnosis.runs] == [
        ("unknown", "kernel-3.traceg"),
        ("trace", K2),
    ]


def test_reversed_lines_without_the_monitors_title(traces):
    log = "".join(reversed(run(traces, 2, LANES_LEFT).splitlines(True)))
    assert_blames_kernel_2(diagnose(log))


def test_a_list_in_another_order_is_not_taken_for_an_excerpt(traces):
    (traces / "kernelslist.g").write_text(f"kernel-3.traceg\n{K2}\n")
    log = banner() + launch(traces, 3, uid=1) + launch(traces, 2, uid=2) + LANES_LEFT
    assert_blames_kernel_2(diagnose(log))


def test_a_simulator_that_reads_ahead(traces):
    log = run(traces, 2, f"Processing kernel {traces}/kernel-3.traceg\n{LANES_LEFT}")
    assert_blames_kernel_2(diagnose(log))


def test_a_relative_path_is_from_the_logs_folder(traces):
    folder(traces.parent.parent / "cwd" / "traces", VALID, VALID)
    (traces.parent / "job.out").write_text(run("./traces", 2, LANES_LEFT))
    assert_blames_kernel_2(api.diagnose(traces.parent / "job.out"))


def test_moved_traces(traces, tmp_path):
    log = run(traces, 2, LANES_LEFT)
    moved = shutil.move(traces, tmp_path / "moved here")
    lost = diagnose(log)
    assert (lost.trace_fault, lost.kernel, lost.findings) == (True, K2, [])
    assert "give their folder" in lost.explanation
    assert_blames_kernel_2(diagnose(log, moved))
    assert_blames_kernel_2(diagnose(run(moved, 2, LANES_LEFT, "1.2")))


def test_another_runs_folder_is_not_called_clean(tmp_path):
    diagnosis = diagnose(run("/gone", 2, DEADLOCK), folder(tmp_path / "other", VALID))
    assert diagnosis.trace_fault is None
    assert "not found" in diagnosis.explanation


@pytest.mark.parametrize("logged", ["/old/hw_run/lud/n_64/traces", "/sim/lud/n_64/QV100/traces"])
def test_a_tree(tmp_path, logged):
    for name in ("bfs/n_64", "lud/n_32", "lud/n_64", "nw/n_64"):
        folder(tmp_path / "tree" / name / "traces", VALID, FAULTY if name == "lud/n_64" else VALID)
    diagnosis = diagnose(run(logged, 2, LANES_LEFT), tmp_path / "tree")
    assert_blames_kernel_2(diagnosis)
    assert "lud/n_64" in diagnosis.findings[0].path


@pytest.mark.parametrize("ending", ["", "Segmentation fault (core dumped)\n"])
def test_a_segmentation_fault_needs_no_message(tmp_path, ending):
    path = folder(tmp_path / "traces", VALID, one_warp(VALID_WARP[:-1]))
    diagnosis = diagnose(run(path, 2, ending, "1.2"))
    assert (diagnosis.trace_fault, diagnosis.findings[0].rule) == (True, "missing-exit")


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("app.1.sm_70.ptx:53 Syntax error:\n\tcvt.rn.bf16.f32 %rs1, %f1;\n", "newer CUDA"),
        ("GPGPU-Sim PTX: ERROR launching kernel -- no PTX implementation found for 0x4a", "no PTX"),
        ("app: gpu-sim.cc:1764: Assertion `dst_start_addr % 32 == 0' failed.", "32 bytes"),
    ],
)
def test_failures_of_ptx_mode_are_not_the_traces(traces, failure, words):
    log = f"*** GPGPU-Sim Simulator Version 4.0.0 ***\n{failure}\nSegmentation fault\n"
    diagnosis = diagnose(log, traces)
    assert (diagnosis.trace_fault, diagnosis.findings) == (False, [])
    assert words in diagnosis.explanation


def test_the_shells_syntax_error_is_not_ptxs(tmp_path):
    path = folder(tmp_path / "run(1)", VALID)
    failure = 'sh: 1: Syntax error: "(" unexpected\nunsupported binary version: 0\n'
    diagnosis = diagnose(f"{banner('1.3')}Processing kernel {path}/kernel-1.traceg\n{failure}")
    assert (diagnosis.trace_fault, diagnosis.findings[0].rule) == (True, "unsafe-name")


@pytest.mark.parametrize(
    "ending", [DEADLOCK, "Segmentation fault\n", "l2cache.cc:9: Assertion `mf' failed.\n"]
)
def test_a_clean_kernel_proves_no_other_cause(traces, ending):
    diagnosis = diagnose(run(traces, 1, ending))
    assert (diagnosis.trace_fault, diagnosis.cause, diagnosis.findings) == (None, "unknown", [])
    assert diagnosis.failure in ending
    assert f"tracefix smoke {traces} --" in diagnosis.explanation
    assert "configuration was not checked" in diagnosis.explanation


@pytest.mark.parametrize(("logged", "flag"), [("dev25", None), (None, "dev25"), ("1.3", "dev25")])
def test_a_note_that_predicts_the_message_is_named_with_its_fix(traces, logged, flag):
    diagnosis = diagnose(run(traces, 2, DEADLOCK, logged), sim=flag)
    (finding,) = diagnosis.findings
    assert (diagnosis.cause, finding.rule) == ("unknown", "odd-warp")
    assert finding.fix == "tracefix repair --sim dev25 --pad-odd-warps"


def test_an_error_that_cannot_give_the_message_is_not_blamed(traces):
    diagnosis = diagnose(run(traces, 2, "l2cache.cc:9: Assertion `mf' failed.\n", "1.2"))
    assert diagnosis.trace_fault is None
    assert [finding.rule for finding in diagnosis.findings] == ["post-exit"]


def test_a_log_that_just_stops_is_unknown(traces):
    assert diagnose(run(traces, 1, "")).trace_fault is None


@pytest.mark.parametrize(
    "log",
    [
        "",
        "\0\x01\x02" * 1000,
        "./solver: line 3: 4711 Segmentation fault (core dumped) ./a.out\n",
        "terminate called after throwing an instance of 'std::bad_alloc'\nKilled\n",
        "a.out: main.c:4: main: Assertion `k' failed.\n",
        "Internal error: Oops - undefined instruction: 0 [#1] SMP ARM\n",
        "ValueError: Unsupported file type!\n",
        'File "/home/me/accel-sim/plot.py", line 3\nAssertionError\n',
    ],
    ids=range(8),
)
def test_another_programs_crash_is_unknown(tmp_path, log):
    diagnosis = diagnose(log, folder(tmp_path / "traces", VALID))
    assert (diagnosis.trace_fault, diagnosis.findings) == (None, [])
    assert "unknown" in diagnosis.explanation


def test_a_finished_run(traces, tmp_path):
    assert diagnose(run(traces, 4, FINISHED)).trace_fault is False
    zeros = kernel([[["0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x0 0", *VALID_WARP]]])
    diagnosis = diagnose(run(folder(tmp_path / "zeros", zeros, VALID), 2, FINISHED))
    assert (diagnosis.trace_fault, diagnosis.findings[0].rule) == (True, "null-address")


@pytest.mark.parametrize(
    "case",
    [
        case
        for case in CASES
        if case.cause and any(each.messages for each in CAUSES[case.cause].symptoms)
    ],
    ids=lambda case: case.cause,
)
def test_each_predicted_message_leads_back_to_its_rule(case, tmp_path):
    path, config = case.write(tmp_path), case.gpu_config(tmp_path)
    symptom = next(each for each in CAUSES[case.cause].symptoms[::-1] if each.messages)
    release = case.sim if case.sim in symptom.releases else symptom.releases[-1]
    message = symptom.messages[0]
    # A lack of memory before any kernel is opened is not the trace's doing.
    log = run(path, int(message == OUT_OF_MEMORY), message, release)
    diagnosis = diagnose(log, path, gpu_config=config)
    assert case.rule in [finding.rule for finding in diagnosis.findings], diagnosis
    causes = {"does-not-fit": "config", "bad-config": "config", "odd-warp": "simulator"}
    expected = "unknown" if symptom.severity == "note" else causes.get(case.rule, "trace")
    assert diagnosis.cause == expected
