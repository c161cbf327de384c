"""Auditing runs that reached their end."""

import lzma

import pytest

from tests.support.simulator_logs import (
    FINISHED,
    LIMIT,
    banner,
    diagnose,
    launch,
    options,
    simulated,
    statistics,
)
from tests.support.traces import VALID, VALID_WARP, folder, kernel, one_warp

# The thread instructions of a VALID kernel.
COUNT = 160


@pytest.fixture
def traces(tmp_path):
    return folder(tmp_path / "traces", VALID, VALID, VALID)


def outcome(diagnosis):
    return (
        diagnosis.cause,
        diagnosis.complete,
        diagnosis.kernels_simulated,
        diagnosis.kernels_listed,
    )


def read_ahead(path):
    return "".join(f"Processing kernel {path}/kernel-{number}.traceg\n" for number in (1, 2, 3))


def start(uid, stream):
    return f"launching kernel name: _Z1kv uid: {uid} cuda_stream_id: {stream}\n"


def test_a_complete_run(traces, cli, cli_json):
    log = banner() + simulated(traces, [COUNT] * 3) + FINISHED
    answer = cli_json("diagnose", "-", "--require-complete", input=log, status=0)
    assert (answer["trace_fault"], answer["cause"], answer["complete"]) == (False, "none", True)
    assert (answer["kernels_simulated"], answer["kernels_listed"]) == (3, 3)
    assert "runs" not in answer
    assert cli("diagnose", "-", input=log).stdout.startswith("complete\n")


@pytest.mark.parametrize("count", [0, COUNT - 1, COUNT + 1])
def test_an_instruction_count_that_differs(traces, count, cli):
    log = banner() + simulated(traces, [COUNT, count, COUNT]) + FINISHED
    diagnosis = diagnose(log)
    assert (*outcome(diagnosis), diagnosis.kernel) == ("unknown", False, 3, 3, "kernel-2.traceg")
    assert f"but {count} thread instructions were simulated where" in diagnosis.explanation
    cli("diagnose", "-", input=log, status=0)
    cli("diagnose", "-", "--require-complete", input=log, status=1)


@pytest.mark.parametrize("kernels", [0, 2])
def test_kernels_that_were_never_read(traces, kernels):
    diagnosis = diagnose(banner() + simulated(traces, [COUNT] * kernels) + FINISHED, traces)
    assert outcome(diagnosis) == ("unknown", False, kernels, 3)


def test_dropped_kernels(traces):
    log = banner("1.3") + options(concurrent_kernel_sm=1) + read_ahead(traces) + start(1, 0)
    log += "Destroy streams for kernel 3: size 0\n" + statistics(1, COUNT)
    diagnosis = diagnose(log + start(2, 0) + statistics(2, COUNT) + FINISHED)
    assert (*outcome(diagnosis), diagnosis.kernel) == ("config", False, 2, 3, "kernel-3.traceg")
    assert "-gpgpu_concurrent_kernel_sm" in diagnosis.explanation
    assert [finding.rule for finding in diagnosis.findings] == ["bad-config"]


@pytest.mark.parametrize(("window", "cause"), [(0, "config"), (8, "unknown")])
def test_an_option_that_is_off_is_not_blamed_for_dropped_kernels(traces, window, cause):
    log = banner("1.3") + options(concurrent_kernel_sm=0, max_concurrent_kernel=window)
    log += read_ahead(traces) + "".join(statistics(uid, 0) for uid in (1, 2, 3))
    diagnosis = diagnose(log + FINISHED)
    assert outcome(diagnosis) == (cause, False, 0, 3)
    assert "-gpgpu_concurrent_kernel_sm" not in diagnosis.explanation


@pytest.mark.parametrize(("total", "complete"), [(3 * COUNT, True), (2 * COUNT, False)])
def test_concurrent_kernels_are_compared_by_their_total(traces, total, complete):
    log = banner() + read_ahead(traces) + start(1, 7) + start(2, 8) + start(3, 9)
    log += statistics(2, 300) + statistics(1, 100) + statistics(3, 80, total) + FINISHED
    assert diagnose(log).complete is complete


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([COUNT, 64], ("limit", False, 1, 3)),
        ([COUNT, COUNT], ("limit", False, 2, 3)),
        ([COUNT] * 3, ("limit", False, 3, 3)),
    ],
)
def test_a_limit(traces, counts, expected):
    log = banner() + options(max_insn=200) + simulated(traces, counts) + LIMIT + FINISHED
    diagnosis = diagnose(log)
    assert outcome(diagnosis) == expected
    assert "-gpgpu_max_insn 200" in diagnosis.explanation


def test_a_stopped_kernel_is_not_finished_by_a_count_that_is_only_plausible(tmp_path):
    copy = "0000 ffffffff 0 LDGSTS.E 2 R4 R1 4 1 0x7f0020000000 4"
    path = folder(tmp_path, one_warp([copy, "0010 ffffffff 0 EXIT 0 0"], binary_version=80))
    log = banner("1.3") + simulated(path, [80])
    assert outcome(diagnose(log + FINISHED)) == ("none", True, 1, 1)
    assert outcome(diagnose(log + LIMIT + FINISHED)) == ("limit", False, 0, 1)


@pytest.mark.parametrize(
    ("limit", "blocks_run", "expected"),
    [(1, 1, ("limit", False, 0, 1)), (3, 2, ("none", True, 1, 1)), (0, 2, ("none", True, 1, 1))],
)
def test_the_limit_on_completed_blocks_prints_no_message(tmp_path, limit, blocks_run, expected):
    path = folder(tmp_path, kernel([[VALID_WARP], [VALID_WARP]]))
    log = banner("1.3") + options(max_completed_cta=limit)
    assert outcome(diagnose(log + simulated(path, [blocks_run * COUNT]) + FINISHED)) == expected


@pytest.mark.parametrize(("launches", "cause"), [(1, "limit"), (2, "trace")])
def test_an_error_in_a_kernel_beyond_the_limit_does_not_hide_the_limit(tmp_path, launches, cause):
    path = folder(tmp_path, VALID, kernel([[VALID_WARP, VALID_WARP[:-1]]]))
    log = banner("dev25") + simulated(path, [32] * launches) + LIMIT + FINISHED
    assert diagnose(log).cause == cause


def test_kernels_that_were_compressed_or_deleted_after_the_run_are_no_fault(traces):
    log = banner("1.3") + simulated(traces, [COUNT] * 3) + FINISHED
    second, compressed = traces / "kernel-2.traceg", traces / "kernel-2.traceg.xz"
    compressed.write_bytes(lzma.compress(second.read_bytes()))
    second.unlink()
    assert outcome(diagnose(log)) == ("none", True, 3, 3)
    compressed.unlink()
    assert outcome(diagnose(log)) == ("none", None, 3, 3)


def test_a_run_is_not_called_complete_without_evidence(traces, tmp_path):
    whole = simulated(traces, [COUNT] * 3) + FINISHED
    reordered = folder(tmp_path / "other", *[VALID] * 3, listing="kernel-3.traceg\n" * 3)
    for log, path, words in [
        (banner() + simulated("/gone", [COUNT] * 3) + FINISHED, None, "were not found"),
        (launch(traces, 3) + statistics(3, COUNT) + FINISHED, None, "only a part"),
        (banner() + whole.replace("gpu_sim_insn", "other"), None, "no instruction count"),
        (banner() + whole, reordered, "not at that place"),
    ]:
        diagnosis = diagnose(log, path)
        assert (diagnosis.trace_fault, diagnosis.complete) == (False, None)
        assert words in diagnosis.explanation


def test_the_list_that_the_run_was_given_counts(traces):
    (traces / "first.g").write_text("kernel-1.traceg\n")
    echo = options().replace("./traces/kernelslist.g", f"{traces}/first.g")
    diagnosis = diagnose(banner() + echo + simulated(traces, [COUNT]) + FINISHED)
    assert outcome(diagnosis) == ("none", True, 1, 1)


def test_a_truncated_warp_that_ran_to_its_end_is_not_complete(tmp_path):
    path = folder(tmp_path / "traces", kernel([[VALID_WARP, VALID_WARP[:-1]]]))
    diagnosis = diagnose(banner("dev25") + simulated(path, [2 * COUNT - 32]) + FINISHED)
    assert outcome(diagnosis) == ("trace", False, 1, 1)


def test_a_fork_that_ran_an_unknown_architecture_is_believed(tmp_path):
    path = folder(tmp_path / "traces", one_warp(VALID_WARP, binary_version=89))
    assert diagnose(banner("dev25") + simulated(path, [COUNT]) + FINISHED).complete
