"""The numbers in these reports are those that release 1.3 printed."""

import pytest

from tests.support.simulator_logs import diagnose, run
from tests.support.traces import VALID, folder, one_warp

ADVICE = "-gpgpu_deadlock_detect 0"
STORE_WITH_DESTINATION = [
    "0000 ffffffff 1 R2 STG.E 2 R4 R1 4 1 0x7f0020000000 4",
    "0010 ffffffff 1 R3 MOV 1 R2 0",
    "0020 ffffffff 0 EXIT 0 0",
]


def report(writeback, earlier, since):
    return (
        "GPGPU-Sim uArch: ERROR ** deadlock detected: last writeback core 1 @ gpu_sim_cycle "
        f"{writeback} (+ gpu_tot_sim_cycle {earlier}) ({since} cycles ago)\n"
    )


EQUAL_LAUNCHES = report(49983, 10009, 17)


@pytest.mark.parametrize("has_traces", [True, False])
def test_a_deadlock_that_may_be_false_gets_advice_but_does_not_clear_the_trace(
    tmp_path, has_traces
):
    path = folder(tmp_path, VALID, VALID) if has_traces else "absent"
    diagnosis = diagnose(run(path, 2, EQUAL_LAUNCHES, "1.3"))
    assert (diagnosis.cause, diagnosis.trace_fault) == ("unknown", None)
    assert ADVICE in diagnosis.explanation


def test_an_error_that_predicts_a_deadlock_is_blamed_even_if_this_one_may_be_false(tmp_path):
    path = folder(tmp_path, VALID, one_warp(STORE_WITH_DESTINATION))
    diagnosis = diagnose(run(path, 2, EQUAL_LAUNCHES, "1.3"))
    assert diagnosis.cause == "trace"
    assert [finding.rule for finding in diagnosis.findings] == ["store-destination"]
    assert ADVICE not in diagnosis.explanation


@pytest.mark.parametrize(
    "ending",
    [report(49508, 4294966805, 492), report(99508, 4294966805, 492), report(99983, 4294872306, 17)],
    ids=["no earlier check", "an earlier launch's writeback", "lines without active lanes"],
)
def test_a_real_deadlock_may_also_have_a_recent_writeback(ending):
    diagnosis = diagnose(run("absent", 2, ending, "1.3"))
    assert diagnosis.cause == "unknown"
    assert ADVICE not in diagnosis.explanation
