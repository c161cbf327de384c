"""The predictions of `check`, compared with what the real simulators do.

TRACEFIX_SIM_1_2, TRACEFIX_SIM_1_3 and TRACEFIX_SIM_DEV25 each name a command that runs that release
with the QV100 configuration. It gets the path of a kernelslist.g and then further options for the
simulator, and should `exec` it with line-buffered output, since an abort loses what is buffered.
"""

import io
import os
import re
import shlex
import signal
import subprocess
from typing import NamedTuple

import pytest

from tests.rules.cases import CASES
from tests.support.cases import LIST
from tests.support.traces import MEMCPY, VALID_WARP, folder, kernel
from tracefix import api
from tracefix.rules.registry import CAUSES
from tracefix.simulators.messages import SEGFAULT

COMMANDS = {
    release: os.environ.get("TRACEFIX_SIM_" + release.upper().replace(".", "_"))
    for release in ("1.2", "1.3", "dev25")
}
# Two cores, little memory and no idle launch make a run thirty times shorter.
SMALL = {"-gpgpu_n_clusters": "2", "-gpgpu_n_mem": "8", "-gpgpu_kernel_launch_latency": "0"}
# In seconds. Release 1.2 is slow to notice a deadlock.
TIMEOUT, TIMEOUT_WITH_A_HANG = 300, 10
SHELL_SAYS = {signal.SIGSEGV: SEGFAULT, signal.SIGFPE: "Floating point exception"}
# Stepping through gigabytes takes minutes even where it ends, and `stats` goes by a raw name.
RUNNABLE = [
    case
    for case in CASES
    if case.rule != "huge-memcpy" and case.what != "grouped text named as raw"
]


class Run(NamedTuple):
    # With what a shell would add about a signal.
    log: str
    finished: bool
    instructions: list[int]

    def __repr__(self):
        return f"{self.instructions} {self.log[-400:]}"


@pytest.fixture(params=COMMANDS)
def release(request):
    if not COMMANDS[request.param]:
        pytest.skip(f"the environment names no command for release {request.param}")
    return request.param


def simulate(release, path, gpu=None, patience=TIMEOUT):
    options = [word for pair in (SMALL | (gpu or {})).items() for word in pair]
    command = [*shlex.split(COMMANDS[release]), path / LIST, *options]
    try:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=patience, cwd=path
        )
        output, status = done.stdout, done.returncode
    except subprocess.TimeoutExpired as hang:
        output, status = hang.stdout or b"", 1
    log = output.decode(errors="replace") + SHELL_SAYS.get(-status % 128, "")
    counts = [int(count) for count in re.findall(r"(?m)^gpu_sim_insn = (\d+)", log)]
    return Run(log, status == 0 and "*** exit detected ***" in log, counts)


def assert_runs_in_full(run, path, is_concurrent=False):
    assert run.finished, run
    expected = [each.thread_instructions for each in api.stats(path).kernels]
    if is_concurrent:
        # The counts of kernels that run together are printed as one.
        assert sum(run.instructions) == sum(expected), run
    else:
        assert run.instructions == expected, run


def predicted(finding, release):
    symptoms = (
        symptom
        for cause in CAUSES.values()
        for symptom in cause.symptoms
        if finding.simulator == f"{release}: {symptom.description}"
    )
    return next(symptoms, None)


def errors_of(path, release, case, tmp_path):
    config = case.gpu_config(tmp_path)
    report = api.check(path, sim=release, gpu_config=config)
    return [finding for finding in report.findings if finding.severity == "error"]


@pytest.mark.parametrize("case", RUNNABLE, ids=lambda case: case.id)
def test_the_simulator_does_what_check_said(case, release, tmp_path):
    path = case.write(tmp_path)
    errors = errors_of(path, release, case, tmp_path)
    hangs = any("hangs" in (finding.simulator or "") for finding in errors)
    run = simulate(release, path, case.gpu, TIMEOUT_WITH_A_HANG if hangs else TIMEOUT)
    if not errors:
        assert_runs_in_full(run, path, "-gpgpu_concurrent_kernel_sm" in (case.gpu or {}))
        return
    symptoms = [predicted(finding, release) for finding in errors]
    assert all(symptoms), (errors, run)
    if run.finished:
        assert all(symptom.may_finish for symptom in symptoms), (symptoms, run)
        return
    messages = [message for symptom in symptoms for message in symptom.messages]
    assert hangs or any(message in run.log for message in messages), (symptoms, run)

    # Once as a job's output file has it, without the shell's word on a signal.
    for log in dict.fromkeys([run.log, run.log.removesuffix(SEGFAULT)]):
        diagnosis = api.diagnose(
            io.BytesIO(log.encode()), path, gpu_config=case.gpu_config(tmp_path)
        )
        blamed = {finding.rule for finding in diagnosis.findings}
        assert blamed & {finding.rule for finding in errors}, (diagnosis, run)
        is_trace_fault = not blamed <= {"does-not-fit", "bad-config"}
        assert hangs or diagnosis.trace_fault is is_trace_fault, (diagnosis, run)


@pytest.mark.parametrize(
    "case", [case for case in RUNNABLE if case.repair_flags is not None], ids=lambda case: case.id
)
def test_a_repaired_folder_runs_in_full(case, release, tmp_path, cli):
    path = case.write(tmp_path)
    cli("repair", path, *case.repair_flags, status=0)
    if errors_of(path, release, case, tmp_path):
        # The case was made for another release.
        cli("repair", path, "--sim", release, "--salvage", "--drop-broken", status=0)
    assert_runs_in_full(simulate(release, path), path)


@pytest.mark.parametrize(
    ("flags", "instructions"),
    [
        (["--kernels", "2-3"], [640, 160]),
        (["--kernels", "1"], [160]),
        (["--unique"], [160, 640]),
        (["--blocks", "3"], [160, 480, 160]),
    ],
)
def test_a_selection_runs_in_full(flags, instructions, release, tmp_path, cli):
    kernels = kernel(), kernel([[VALID_WARP]] * 4, name="_Z1fv", number=2), kernel(number=3)
    listing = "".join(f"{MEMCPY}kernel-{number}.traceg\n" for number in (1, 2, 3))
    source, path = folder(tmp_path / "all", *kernels, listing=listing), tmp_path / "some"
    cli("select", source, "-o", path, *flags, status=0)
    run = simulate(release, path)
    assert_runs_in_full(run, path)
    assert run.instructions == instructions
