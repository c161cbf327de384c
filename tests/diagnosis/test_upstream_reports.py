"""What people have reported, rebuilt in small. Numbers are issues and pull requests of
accel-sim/accel-sim-framework, or of NVlabs/NVBit where they say so."""

import shlex

import pytest

from tests.support.cases import (
    AMPERE,
    ASYNC_COPY,
    BOTH,
    END,
    HALF,
    K1,
    K2,
    LIST,
    PACK,
    RAW,
    START,
    UNIFORM,
    Case,
    first,
    having,
    listed,
    row,
    up_to,
)
from tests.support.hopper import PAIR, RANK, broadcast, clustered, clustered_raw, without_waits
from tests.support.simulator_logs import DEADLOCK, LANES_LEFT, banner, diagnose, run
from tests.support.traces import (
    MEMCPY,
    POST_EXIT_WARP,
    VALID,
    VALID_WARP,
    folder,
    kernel,
    one_warp,
    raw_kernel,
    rules_of,
)
from tracefix import api

RAW_FOLDER = {"kernel-1.trace": RAW, "kernelslist": "kernel-1.trace\n"}
CRASHED = {
    "kernel-1.trace": RAW,
    "kernel-2.trace": up_to(RAW, "STG"),
    "kernelslist": "kernel-1.trace\nkernel-2.trace\n",
}
NO_UNIT = "Assertion `spec_id < m_shader->m_config->m_specialized_unit.size()' failed"
NO_SPACE = "generate_mem_accesses(): Assertion `0' failed"
NO_LIST = "Unable to open file: ./traces/kernelslist.g"


def report(numbers, rule, files, message, fixed=True, **fields):
    return pytest.param(Case(rule, numbers, files, **fields), message, fixed, id=numbers)


def arch(version):
    return first(kernel(binary_version=version)), f"unsupported binary version: {version}"


# fmt: off
FAILURES = [
    report("380", "unsupported-arch", *arch(90), sim="1.3"),
    report("405 548", "unsupported-arch", *arch(89), sim="dev25"),
    report("488", "unsupported-arch", *arch(120), sim="2.0"),
    report("144 281 394 481", "does-not-fit", having(UNIFORM, binary_version=80), NO_UNIT, False,
           sim="1.2", gpu={}),
    report("414 499", "does-not-fit", having(UNIFORM, binary_version=75), "Segmentation fault",
           False, sim="1.3", gpu={}),
    report("134", "does-not-fit", HALF, "Assertion `dst->empty()' failed", False, sim="1.2",
           gpu={"-trace_opcode_latency_initiation_sp": "2,1"}),
    report("107", "does-not-fit", listed(f"{K1}\n{MEMCPY}{K2}\n"), f"Unable to open file: {MEMCPY}",
           False, sim="1.2", gpu={"-gpgpu_concurrent_kernel_sm": "1"}),
    report("8 171", "not-grouped", RAW_FOLDER, NO_LIST),
    report("432 450", "not-grouped",
           {"kernel-1-ctx_0x5a.trace": RAW, "kernelslist_ctx_0x5a": "kernel-1-ctx_0x5a.trace\n"},
           "Invalid file path"),
    report("53 238", "missing-list", {}, "Unable to open file: ./traces/kernelslist", False),
    report("289", "truncated-kernel", listed(BOTH, **{K2: "", "kernel-2.trace": RAW}),
           "unsupported binary version: 0", sim="1.3"),
    report("39 136 142 213", "unknown-opcode", having(PACK, binary_version=86),
           "ERROR:  undefined instruction : F2FP.PACK_AB Opcode: F2FP", sim="1.2"),
    report("94", "unknown-opcode", having("0020 ffffffff 1 R2 FNEW 0 0", binary_version=61),
           "ERROR:  undefined instruction : FNEW", sim="1.2"),
    report("129 150", "unknown-opcode", having(ASYNC_COPY, **AMPERE), NO_SPACE, sim="1.2"),
    report("148 306 360 383", "post-exit", first(one_warp(POST_EXIT_WARP)), LANES_LEFT),
    report("NVBit 39 122", "post-exit", first(one_warp(POST_EXIT_WARP[:-1])), DEADLOCK),
    report("286", "trailing-memcpy", listed(BOTH + MEMCPY), "Assertion `k' failed", sim="1.3"),
    report("59", "misaligned-access", having("0010 00000001 0 STL 2 R1 R2 4 2 0xfffc01"),
           "Assertion `localaddr % 4 == 0' failed", sim="1.2"),
    report("46 149, NVBit 49", "truncated-kernel", CRASHED,
           "Assertion `mem_oper_idx == -1' failed"),
    report("133", "truncated-kernel", CRASHED,
           "Assertion `cudaGetLastError() == cudaSuccess' failed"),
    report("NVBit 78", "truncated-kernel", CRASHED,
           "Assertion `!IS_LARGER_THAN_24BIT(imm)' failed"),
    report("171 258", "truncated-kernel", CRASHED, "Warning: Thread block 0,0,0 is empty"),
    report("561", "missing-trywait",
           first(without_waits(clustered(broadcast(START, END), **PAIR), 0x400 + RANK),
                 **{"kernel-1.trace": clustered_raw(broadcast(START, END), **PAIR)}),
           DEADLOCK, sim="2.0"),
]
# fmt: on


@pytest.mark.parametrize(("case", "message", "fixed"), FAILURES)
def test_it_is_predicted_diagnosed_and_fixed(case, message, fixed, tmp_path, cli):
    path = case.write(tmp_path)
    options = {"sim": case.sim, "gpu_config": case.gpu_config(tmp_path)}
    assert case.rule in rules_of(api.check(path, **options))
    findings = diagnose(banner(case.sim) + message, path, **options).findings
    finding = next(each for each in findings if each.rule == case.rule)
    if fixed:
        cli(*shlex.split(finding.fix)[1:], path, status=0)
        assert api.check(path, **options).ok


@pytest.mark.parametrize(
    ("files", "rule", "words"),
    [
        pytest.param({LIST: ""}, "empty-list", "launch a kernel", id="66"),
        pytest.param({"kernelslist": "", **row("0,0\n")}, "missing-list", "kernel range", id="430"),
        pytest.param(
            having("0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x0 0"),
            "null-address",
            "trace again",
            id="127 263",
        ),
        pytest.param(
            having("0010 00000003 0 STG.E 2 R4 R2 4 2 0x7f0000001000 4 4"),
            "bad-addresses",
            "addresses of inactive lanes",
            id="22",
        ),
    ],
)
def test_a_failure_without_a_message_is_explained(files, rule, words, tmp_path):
    (finding,) = api.check(Case(rule, "", files).write(tmp_path)).findings
    assert finding.rule == rule
    assert words in finding.message


def test_417_lines_after_an_exit_are_harmless_to_later_releases(tmp_path):
    path = folder(tmp_path, one_warp(POST_EXIT_WARP))
    assert [api.check(path, sim=sim).ok for sim in ("1.3", "dev25", "2.0")] == [False, True, True]


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        pytest.param(NO_UNIT, "generation", id="281 without the configuration"),
        pytest.param('pI != NULL && "inst should not be null"', "older GPGPU-Sim", id="481"),
        pytest.param("Killed", "select --blocks", id="3 27"),
        pytest.param("std::bad_alloc", "tracefix process", id="54 69"),
    ],
)
def test_the_trace_is_cleared(ending, words, tmp_path):
    diagnosis = diagnose(run(folder(tmp_path, VALID), 1, ending))
    assert diagnosis.trace_fault is False
    assert words in diagnosis.explanation


@pytest.mark.parametrize(
    "ending", [pytest.param(DEADLOCK, id="409"), pytest.param("Segmentation fault", id="505")]
)
def test_without_the_configuration_its_faults_are_unknown(ending, tmp_path):
    diagnosis = diagnose(run(folder(tmp_path, VALID), 1, ending))
    assert diagnosis.cause == "unknown"
    assert "--gpu-config" in diagnosis.explanation


def test_54_69_258_a_kernel_larger_than_the_memory_is_grouped(tmp_path):
    blocks = [[VALID_WARP[:-1] * 200 + VALID_WARP[-1:]] * 4] * 4
    path = folder(tmp_path, raw_kernel(blocks), suffix=".trace")
    assert api.process(path, memory="256K").ok
    assert (path / K1).read_bytes() == kernel(blocks)
