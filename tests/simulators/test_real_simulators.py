"""`check`, `diagnose`, `repair` and `select`, compared with what the real simulators did.

No simulator is needed: the outcomes are in recording.txt. See docs/simulators.md.
"""

import io

import pytest

from tests.rules.cases import CASES
from tests.simulators import inputs
from tests.simulators.recording import TIMEOUT, read_recording
from tests.support.cases import LIST
from tests.support.strategies import RESPELLINGS
from tracefix import api
from tracefix.rules.registry import CAUSES
from tracefix.simulators.messages import LOST_IN_THE_BUFFER

RECORDING = read_recording()
HOW_TO_RECORD = """\
No run of this input on release {release} is recorded. Either the case is new or has changed, or a
command now writes other bytes for it.
With the simulators, run `python tools/record_simulators.py` and commit its recording.
Without them, give the rule case the field `not_simulated="THE REASON"`.
See docs/simulators.md."""
# By case and release. Each of these tests must fail until tracefix agrees with the simulator.
KNOWN_DIFFERENCES = {
    ("wrong-container: grouped text named as raw", "1.2"): (
        "the simulator runs a grouped kernel with a raw file's name, but `stats` leaves it out"
    ),
    **{
        ("bad-structure: an exact copy of a warp", release): "`stats` counts both copies"
        for release in inputs.RECORDED_RELEASES
    },
}

each_release = pytest.mark.parametrize("release", inputs.RECORDED_RELEASES)


def each_case(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


def recorded_run(traces, release):
    run = RECORDING.runs.get((traces.digest(), release))
    if run is None:
        pytest.fail(HOW_TO_RECORD.format(release=release), pytrace=False)
    return run


def assert_runs_in_full(run, traces):
    assert run.finished, run
    # A folder may have further kernel lists, which this run was not given.
    kernels = api.stats(traces.path / LIST).kernels
    expected = [kernel.thread_instructions for kernel in kernels]
    if "-gpgpu_concurrent_kernel_sm" in traces.options:
        # The counts of kernels that run together are printed as one.
        assert sum(run.instructions) == sum(expected), run
    else:
        assert list(run.instructions) == expected, run


def predicted_symptom(finding, release):
    for cause in CAUSES.values():
        for symptom in cause.symptoms_on([release]):
            if finding.simulator == str(symptom):
                return symptom
    pytest.fail(f"this error does not say what release {release} does: {finding}")


def assert_shows_the_symptoms(run, errors, release):
    symptoms = [predicted_symptom(finding, release) for finding in errors]
    messages = {message for symptom in symptoms for message in symptom.messages}
    output = "\n".join([*run.lines, run.shell_message])
    if run.finished:
        assert all(symptom.may_finish for symptom in symptoms), (symptoms, run)
    elif run.ending == TIMEOUT:
        assert inputs.predicts_a_hang(errors), (symptoms, run)
    elif messages and messages <= set(LOST_IN_THE_BUFFER):
        assert is_silent_abort_at_launch(run), (symptoms, run)
    elif not any("crashes" in symptom.remark for symptom in symptoms):
        assert any(message in output for message in messages), (symptoms, run)


def is_silent_abort_at_launch(run):
    return run.ending == "SIGABRT" and run.lines[-1].startswith("launching kernel")


def assert_diagnosed(run, errors, release, traces, is_trace_fault):
    log = RECORDING.log(release, run)
    # A job's output file may or may not have the shell's message about a signal.
    for shell_message in {"", run.shell_message}:
        output = io.BytesIO((log + shell_message).encode())
        diagnosis = api.diagnose(output, traces.path, gpu_config=traces.gpu_config)
        blamed = {finding.rule for finding in diagnosis.findings}
        assert blamed & {finding.rule for finding in errors}, (diagnosis, run)
        assert diagnosis.trace_fault is is_trace_fault, (diagnosis, run)


@each_release
@each_case(inputs.SIMULATED)
def test_the_simulator_did_what_check_predicts(case, release, tmp_path, request):
    traces = inputs.case_input(case, tmp_path)
    run, errors = recorded_run(traces, release), traces.errors(release)
    if reason := KNOWN_DIFFERENCES.get((case.id, release)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    if errors:
        assert_shows_the_symptoms(run, errors, release)
        is_trace_fault = any(error.rule not in ("does-not-fit", "bad-config") for error in errors)
        assert_diagnosed(run, errors, release, traces, is_trace_fault)
    else:
        assert_runs_in_full(run, traces)


@each_release
@each_case(inputs.REPAIRED)
def test_a_repaired_folder_ran_in_full(case, release, tmp_path):
    traces = inputs.repaired_input(case, release, tmp_path)
    assert_runs_in_full(recorded_run(traces, release), traces)


@each_release
@pytest.mark.parametrize("flags", inputs.SELECTIONS)
def test_a_selection_ran_in_full(flags, release, tmp_path):
    traces = inputs.selected_input(flags, tmp_path)
    run = recorded_run(traces, release)
    assert_runs_in_full(run, traces)
    assert list(run.instructions) == inputs.SELECTIONS[flags]


@each_release
@pytest.mark.parametrize("spelling", RESPELLINGS)
def test_another_spelling_ran_in_full(spelling, release, tmp_path):
    traces = inputs.respelled_input(spelling, tmp_path)
    assert_runs_in_full(recorded_run(traces, release), traces)


@each_case([case for case in CASES if case.not_simulated])
def test_a_case_that_was_not_simulated_says_why(case, record_property):
    assert isinstance(case.not_simulated, str)
    # tests/conftest.py prints this at the end of the run.
    record_property("not_simulated", f"{case.id} ({case.not_simulated})")
