"""Logs to which a job's script has appended several starts of the simulator."""

import pytest

from tests.support.simulator_logs import FINISHED, LANES_LEFT, banner, diagnose, run, simulated
from tests.support.traces import FAULTY, VALID, folder
from tracefix import api

BAD_OPTION = "GPGPU-Sim ** ERROR: Unknown Option: '-gpgpu_bogus'\n"
TIME_LIMIT = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***\n"


def causes(diagnosis):
    return [each.cause for each in diagnosis.runs or [diagnosis]]


def diagnose_pair(path, stdout, stderr):
    (path / "app.out").write_text(stdout)
    (path / "app.err").write_text(stderr)
    return api.diagnose(path / "app.out")


@pytest.fixture
def traces(tmp_path):
    return folder(tmp_path / "traces", VALID, FAULTY)


@pytest.mark.parametrize(("ending", "cause"), [(LANES_LEFT, "trace"), ("", "unknown")])
def test_a_rejected_option_does_not_clear_the_run_before_it(traces, ending, cause):
    # The message is on stderr, so it comes before its run's buffered banner.
    log = run(traces, 2 if ending else 1, ending, "1.3") + BAD_OPTION + banner("1.3")
    assert causes(diagnose(log)) == [cause, "unknown"]


def test_a_rejected_option_does_not_clear_the_run_after_it(tmp_path, traces):
    stdout = banner("1.3") + run(traces, 2, "", "1.3")
    assert causes(diagnose_pair(tmp_path, stdout, BAD_OPTION + LANES_LEFT)) == ["unknown", "trace"]


@pytest.mark.parametrize(
    ("first_ending", "expected"), [("", "unknown"), (FINISHED, "limit")], ids=["failed", "finished"]
)
def test_a_shared_stderr_explains_only_the_one_run_that_failed(
    tmp_path, traces, first_ending, expected
):
    stdout = run(traces, 1, first_ending, "1.3") + run(traces, 1, "", "1.3")
    assert causes(diagnose_pair(tmp_path, stdout, TIME_LIMIT))[-1] == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("bash: line 1: ./accel-sim.out: No such file or directory", ["none", "environment"]),
        ("accel-sim.out: error while loading shared libraries: libz.so", ["none", "environment"]),
        ("sh: 1: /opt/accel-sim.out: not found", ["none", "environment"]),
        ("md5sum: accel-sim.out: No such file or directory", ["none"]),
        ("python: error while loading shared libraries: libz.so", ["none"]),
    ],
)
def test_a_start_that_fails_after_a_complete_run_is_a_run(tmp_path, line, expected):
    path = folder(tmp_path / "valid", VALID)
    diagnosis = diagnose(f"{banner('1.3')}{simulated(path, [160])}{FINISHED}{line}\n")
    assert causes(diagnosis) == expected
    assert diagnosis.complete is (len(expected) == 1)
