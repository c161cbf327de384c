"""What `diagnose` takes from the log itself, and which causes need which evidence."""

import pytest

from tests.support.simulator_logs import (
    DEADLOCK,
    FINISHED,
    LANES_LEFT,
    banner,
    diagnose,
    launch,
    options,
    run,
    statistics,
)
from tests.support.traces import FAULTY, VALID, VALID_WARP, folder, one_warp, raw_kernel
from tracefix.simulators.logged_release import possible_releases
from tracefix.simulators.runs import runs_in

NVBIT = "------------- NVBit (NVidia Binary Instrumentation Tool v1.7.4) Loaded --------------\n"
PTX = "GPGPU-Sim PTX: __cudaRegisterFunction _Z1kv : hostFun 0x0x401000\n"
TOO_LARGE = one_warp(VALID_WARP, shmem=101376)


def blamed(diagnosis):
    return diagnosis.cause, [finding.rule for finding in diagnosis.findings]


@pytest.mark.parametrize("ending", ["", "job.sh: line 3: 77 Aborted   accel-sim.out\n"])
def test_a_lost_message_is_found_from_the_options_in_the_log(tmp_path, ending):
    path = folder(tmp_path / "traces", TOO_LARGE)
    diagnosis = diagnose(banner("1.3") + options() + launch(path, 1) + ending)
    assert blamed(diagnosis) == ("config", ["does-not-fit"])
    roomy = banner("1.3") + options(shmem_size=102400) + launch(path, 1) + ending
    assert blamed(diagnose(roomy)) == ("unknown", [])


def test_an_error_that_the_simulator_ignores_is_not_the_cause(tmp_path):
    ignored = (
        "GPGPU-Sim uArch: ERROR ** Kernel requires more resources than shader has.\n"
        "GPGPU-Sim uArch: gpgpu_ignore_resources_limitation is set, ignore the ERROR!\n"
    )
    log = run(folder(tmp_path / "traces", FAULTY), 1, ignored + LANES_LEFT)
    assert blamed(diagnose(log)) == ("trace", ["post-exit"])


@pytest.mark.parametrize(
    ("build", "echo", "expected"),
    [
        ("d1697c7_modified_0.0_26-12-26-10-55-21", "", ("dev25",)),
        ("0a1b2c3_modified_0.0", "", ("1.2", "1.3", "dev25", "2.0")),
        ("0a1b2c3_modified_0.0_24-10-30-09-00-00", "", ("1.3",)),
        ("0a1b2c3_modified_0.0_25-10-30-09-00-00", "", ("dev25", "1.3")),
        ("0a1b2c3_modified_0.0_26-10-30-09-00-00", options(), ("dev25", "1.3")),
        ("0a1b2c3_modified_0.0", options() + "-SST_mode 0 # SST\n", ("1.3", "dev25")),
        ("0a1b2c3_modified_0.0", options(lrc_enabled=0), ("2.0",)),
    ],
)
def test_the_release_of_a_fork(build, echo, expected):
    (logged,) = runs_in([f"Accel-Sim [build accelsim-commit-{build}]\n{echo}".encode()])
    assert possible_releases(logged) == expected


def test_the_log_knows_the_release_better_than_a_settings_file(tmp_path):
    path = folder(tmp_path / "traces", FAULTY)
    (path / "tracefix.yaml").write_text("sim: dev25\n")
    assert blamed(diagnose(run(path, 1, LANES_LEFT, "1.3"))) == ("trace", ["post-exit"])


@pytest.mark.parametrize(("running", "cause"), [(1, "unknown"), (2, "trace")])
def test_with_concurrent_kernels_only_one_that_runs_is_blamed(tmp_path, running, cause):
    path = folder(tmp_path / "traces", VALID, FAULTY, VALID, FAULTY)
    log = banner("1.3")
    for number in (1, 2, 3, 4):
        log += launch(path, number).partition("launching")[0]
    for uid in (running, 3):
        log += f"launching kernel name: _Z1kv uid: {uid} cuda_stream_id: {uid}\n"
    diagnosis = diagnose(log + statistics(3, 160) + DEADLOCK)
    assert (diagnosis.cause, diagnosis.kernel) == (cause, f"kernel-{running}.traceg")


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("job.sh: line 9: 12 Killed    accel-sim.out -trace kernelslist.g", "environment"),
        ('job.sh: line 9: 12 Killed    "$SIM" "$@"', "environment"),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch", "environment"),
        ("job.sh: line 9: 12 Killed    python3 plot.py", "unknown"),
        ("job.sh: line 9: 12 Killed    timeout -s KILL 9 accel-sim.out", "unknown"),
        ("*** JOB 7 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO TIME LIMIT ***\nKilled", "limit"),
        ("=>> PBS: job killed: walltime 720030 exceeded limit 720000", "limit"),
    ],
)
def test_who_killed_it(tmp_path, ending, cause):
    diagnosis = diagnose(run(folder(tmp_path / "traces", VALID), 1, f"{ending}\n"))
    assert (diagnosis.cause, diagnosis.complete) == (cause, False)
    assert ("memory" in diagnosis.explanation) is (cause == "environment")


def test_a_time_limit_that_ends_a_predicted_hang(tmp_path):
    path = folder(tmp_path / "traces", one_warp(VALID_WARP, grid=(0, 1, 1)))
    assert blamed(diagnose(run(path, 1, "DUE TO TIME LIMIT\n", "1.2"))) == ("trace", ["bad-header"])


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("GPGPU-Sim ** ERROR: Unknown Option: '-gpgpu_new'", "config"),
        ("GPGPU-Sim ** ERROR: Cannot open config file 'trace.config'", "config"),
        ("./accel-sim.out: symbol lookup error: undefined symbol: _ZTI5cache", "environment"),
        ("accel-sim.out: dram.cc:9: Assertion `nbk > 0' failed.", "unknown"),
    ],
)
def test_an_error_at_start_up_is_quoted_and_no_kernel_is_read(tmp_path, error, cause):
    diagnosis = diagnose(f"{banner('1.3')}{error}\n", folder(tmp_path / "traces", FAULTY))
    assert (*blamed(diagnosis), diagnosis.failure) == (cause, [], error)
    assert "the trace was never opened" in diagnosis.explanation


@pytest.mark.parametrize(
    ("ending", "cause", "complete"),
    [
        ("Segmentation fault\n", "simulator", False),
        (FINISHED, "environment", False),
        (statistics(1, 64) + FINISHED, "none", None),
    ],
)
def test_ptx_mode_reads_no_trace(tmp_path, ending, cause, complete):
    diagnosis = diagnose(PTX + ending, folder(tmp_path / "traces", FAULTY))
    assert (*blamed(diagnosis), diagnosis.complete) == (cause, [], complete)
    assert "PTX mode" in diagnosis.explanation


@pytest.mark.parametrize(
    ("text", "cause", "words"),
    [
        ("", "unknown", "traced no kernel"),
        ("NVBIT_INSTRUMENTATION_ENABLED = 0 - Enable it.\n", "environment", "ENABLED = 0"),
        ("Writing results to traces//kernel-1.trace\nmax error: 0\n", "none", "no failure"),
        ("SKIP_TMA_MEM = 1 - Skip\nWriting results to traces/kernel-1.trace\n", "unknown", "TMA"),
        ("Value 'sm_120' is not defined for option 'gpu-architecture'\n", "environment", "too old"),
        ("WARNING: this function has not been implemented yet.\n", "environment", "libcudart"),
    ],
)
def test_the_tracers_log(tmp_path, text, cause, words):
    folder(tmp_path / "cwd" / "traces", raw_kernel(), suffix=".trace")
    diagnosis = diagnose(NVBIT + text)
    assert (diagnosis.cause, diagnosis.complete is True) == (cause, False)
    assert words in diagnosis.explanation


def test_a_tracer_that_stops_without_a_message_is_found_out_by_its_files(tmp_path):
    path = folder(tmp_path / "traces", raw_kernel(), raw_kernel()[:-40], suffix=".trace")
    diagnosis = diagnose(f"{NVBIT}Writing results to {path}/kernel-2.trace\n")
    assert blamed(diagnosis) == ("trace", ["truncated-kernel"])


def test_deleted_waits_are_never_cleared(tmp_path):
    path = folder(tmp_path / "traces", VALID)
    deleted = "[kernel-1.trace] Dropped 4 TRYWAIT(s) on mbarrier 0x400 (no ARRIVE in this kernel)"
    for log in (
        f"Processing file {path}/kernel-1.trace\n{deleted}\n",
        run(path, 1, DEADLOCK, "2.0"),
    ):
        diagnosis = diagnose(log)
        assert diagnosis.cause == "unknown"
        assert "tracefix process" in diagnosis.explanation


@pytest.mark.parametrize(
    "other",
    [
        "python: error while loading shared libraries: libffi.so.7\n",
        "tee: plot.csv: No space left on device\n",
        "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-01-01 DUE TO TIME LIMIT ***\n",
        "sh: 1: Syntax error: end of file unexpected\n",
    ],
)
@pytest.mark.parametrize("start", ["", banner()])
def test_another_message_does_not_explain_the_simulators_assertion(start, other):
    assertion = "accel-sim.out: shader.cc:9: void f(): Assertion `unheard_of' failed.\n"
    assert diagnose(start + assertion + other).cause == "unknown"


def test_a_banner_that_is_broken_up_is_not_taken_for_ptx_mode():
    log = banner().replace("Accel-Sim [build", "Accel-Sim\n[build") + "Segmentation fault\n"
    assert diagnose(log).trace_fault is None


def test_an_assertion_is_quoted_without_the_unfinished_line_before_it():
    assert diagnose(banner() + "-trace   ./tra" + LANES_LEFT).failure == LANES_LEFT.strip()


def test_a_malformed_opcode_explains_an_undefined_instruction(tmp_path):
    path = folder(tmp_path / "t", one_warp(["0000 ffffffff 1 R1 2 FADD R2 R3 0", *VALID_WARP]))
    said = """accel-sim.out: a.cc:209: Assertion `0 && "undefined instruction"' failed.\n"""
    assert blamed(diagnose(run(path, 1, said, "1.3"))) == ("trace", ["bad-instruction"])


def test_a_path_that_the_simulator_was_not_given_is_not_blamed(tmp_path):
    path = folder(tmp_path / "run (2)" / "traces", VALID)
    finished = run("./traces", 1, statistics(1, 160) + FINISHED, "1.3")
    assert diagnose(finished, path).complete
    failed = run("./traces", 1, "unsupported binary version: 70\n", "1.3")
    assert blamed(diagnose(failed, path)) == ("unknown", [])


@pytest.mark.parametrize("ending", ["  what():  std::bad_alloc\n", "job.sh: line 3: 77 Killed\n"])
@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (b"5", ("environment", [])),
        (b"4", ("environment", [])),
        (b"6", ("environment", [])),
        (b"4000000000", ("trace", ["inst-count"])),
        (b"-1", ("trace", ["bad-structure"])),
    ],
)
def test_a_wrong_count_can_exhaust_the_memory(tmp_path, ending, count, expected):
    path = folder(tmp_path, VALID)
    file = path / "kernel-1.traceg"
    file.write_bytes(file.read_bytes().replace(b"insts = 5", b"insts = " + count))
    assert blamed(diagnose(run(path, 1, ending, "1.3"))) == expected
    assert blamed(diagnose(banner("1.3") + ending, path)) == ("environment", [])


def test_the_shells_report_is_quoted_after_an_unfinished_option():
    cut = "-trace  ./traces/kernelslist.g # traces kbash: line 1: 14217 Aborted  accel-sim.out\n"
    assert "Aborted" in diagnose(banner("1.3") + cut).failure
