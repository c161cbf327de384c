"""Finding and parsing GPU configurations, and what `check` says about them."""

import pytest

from tests.support.cases import BOM, K1, UNIFORM, VOLTA, around, xz
from tests.support.traces import SHARED_TRACES, VALID, VALID_WARP, folder, kernel, rules_of
from tracefix import api
from tracefix.simulators.concurrent_kernels import drops_kernels, waits_for_ever
from tracefix.simulators.gpu_config import parse_gpu_config, read_gpu_config
from tracefix.simulators.option_parser import MAX_INCLUDED_FILES

SHARED = SHARED_TRACES.parent / "cases"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared cases are absent")
QV100 = "gpgpu-sim/configs/tested-cfgs/SM7_QV100"
REGISTERS, FLAG = "-gpgpu_shader_registers", "-gpgpu_concurrent_kernel_sm"
JOINED = "".join(f"{option} {value}\n" for option, value in VOLTA.items())
TRACE_PART = "".join(
    line for line in JOINED.splitlines(True) if line.startswith(("-trace", "-specialized"))
)
CORE_PART = JOINED.removesuffix(TRACE_PART)


def parsed(text):
    return parse_gpu_config([("gpu", JOINED.encode()), ("extra", text.encode())])


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


@pytest.mark.parametrize(
    ("text", "option", "value"),
    [
        (f"{REGISTERS} 0x100", REGISTERS, 256),
        (f"{REGISTERS} 0400", REGISTERS, 256),
        (f"{REGISTERS} +256", REGISTERS, 256),
        (f"{REGISTERS} -1", REGISTERS, 2**32 - 1),
        (f"{REGISTERS} 65,536", REGISTERS, 65),
        (f'{REGISTERS} "256"', REGISTERS, 256),
        (f"{REGISTERS}\r\n\t256#512\r\n", REGISTERS, 256),
        (f"{REGISTERS} 1 {REGISTERS} 256 # {REGISTERS} 2", REGISTERS, 256),
        (f'-visualizer_outputfile "a {REGISTERS} 1"', REGISTERS, 65536),
        (f"-gpgpu_flush_l1_cache\n{REGISTERS} 256", REGISTERS, 256),
        (f"-fork_flag {REGISTERS} 256 -fork_option -1", REGISTERS, 256),
        (f"{FLAG}\n", FLAG, 1),
        (f"{FLAG} 1 {FLAG}\n{REGISTERS} 256", FLAG, 0),
        ("", "-gpgpu_shader_cta", 32),
    ],
)
def test_a_value_is_read_as_the_simulator_reads_it(text, option, value):
    gpu = parsed(text)
    assert gpu.number(option) == value and gpu.is_readable


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        (f"{REGISTERS} 08", "rejected", "not a number"),
        (f"{REGISTERS} 0X10", "rejected", "not a number"),
        (f"{REGISTERS} {2**32}", "rejected", "too large"),
        (f"{REGISTERS} {'9' * 5000}", "rejected", "too large"),
        (REGISTERS, "rejected", "not a number"),
        (f"{REGISTERS}=256", "rejected", "'-option value'"),
        (f"{REGISTERS}\u00a0256", "rejected", "\\xa0"),
        (f"\u2013{REGISTERS[1:]} 256", "rejected", "\\u2013"),
        (f"{FLAG} true", "rejected", "'true' is not an option"),
        ("// comment", "rejected", "start a comment with #"),
        (f"{REGISTERS.upper()} 256", "rejected", f"write {REGISTERS}"),
        ("-gpgpu_max_isnn 5", "rejected", "write -gpgpu_max_insn"),
        ("\ufeff# comment", "rejected", "byte-order mark"),
        ("-gpgpu_tlb_size 64", "unknown", "-gpgpu_tlb_size"),
        ("-gpgpu_num_fp_units 4", "unknown", "the nearest is"),
        ("-gpgpu_l0_latency 4", "unknown", "the nearest is -gpgpu_l1_latency"),
        ("-ptx_opcode_latency_tensor 4", "unknown", "tesnor"),
        (f"{REGISTERS} 64k", "misread", "as 64"),
        (f"{REGISTERS} 010", "misread", "as 8"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_names_its_line_and_cause(text, kind, words):
    (fault,) = parsed(text).faults
    assert (fault.kind, fault.place) == (kind, "extra:1") and words in fault.message


def test_an_included_file_is_found_as_the_simulator_would_or_else_beside(tmp_path, monkeypatch):
    main = write(tmp_path / "gpu/gpgpusim.config", JOINED + "-config more\n-gpgpu_n_mem 16")
    write(tmp_path / "gpu/more", f"{REGISTERS} 1 -gpgpu_n_mem 32")
    monkeypatch.chdir(tmp_path)
    gpu = read_gpu_config([main])
    assert (gpu.number(REGISTERS), gpu.number("-gpgpu_n_mem")) == (1, 16)
    write(tmp_path / "more", f"{REGISTERS} 2")
    assert read_gpu_config([main]).cite(REGISTERS) == f"{REGISTERS} 2 (more:1)"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"main": "-config a", "a": "\n-config main"}, "a:2: -config main includes itself"),
        ({"main": "-config absent"}, "main:1: -config .*absent: No such file"),
        ({"main": "-config"}, "needs the name of a file"),
        ({"main": "-config a " * (MAX_INCLUDED_FILES + 1), "a": ""}, "limit of 64"),
        ({"main": JOINED.encode("utf-16")}, "UTF-16"),
        ({"main": "# GPU\r" + JOINED.replace("\n", "\r")}, "CR alone"),
        ({"main": JOINED.replace(" ", "=")}, "not a gpgpusim.config.*main:1.*'-option value'"),
    ],
)
def test_an_unusable_file_is_refused(files, words, tmp_path):
    for name, text in files.items():
        write(tmp_path / name, text)
    with pytest.raises(api.TracefixError, match=words):
        read_gpu_config([tmp_path / "main"])


@pytest.mark.parametrize("where", ["gpgpu-sim/configs/tested-cfgs/V", "configs/tested-cfgs/V"])
def test_the_trace_config_is_found_and_read_before_later_files(where, tmp_path):
    core = write(tmp_path / "gpgpu-sim/configs/tested-cfgs/V/gpgpusim.config", CORE_PART)
    write(tmp_path / where / "trace.config", TRACE_PART)
    (tmp_path / "link").symlink_to(core)
    traces = folder(tmp_path / "traces", around(UNIFORM, binary_version=75))
    for path in (core, core.parent, tmp_path / "link"):
        assert rules_of(api.check(traces, gpu_config=path)) == ["does-not-fit"]
    extra = write(tmp_path / "extra/more.config", "-specialized_unit_3 1,4,99,4,4,TENSOR")
    assert read_gpu_config([core, extra]).numbers("-specialized_unit_3")[2] == 99


def test_a_joined_file_takes_nothing_from_a_trace_config_beside_it(tmp_path):
    write(tmp_path / "trace.config", f"{REGISTERS} 1")
    gpu = read_gpu_config([write(tmp_path / "gpgpusim.config", JOINED)])
    assert gpu.has_trace_config and gpu.number(REGISTERS) == 65536


@pytest.mark.parametrize("form", ["text", "concise", "json", "sarif", "junit", "github"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        (CORE_PART, "."),
        (CORE_PART, K1),
        (f"-gpgpu_shader_core_pipeline 2048:32\n{TRACE_PART}", "."),
    ],
    ids=["no trace.config", "one kernel", "no pipelines"],
)
def test_every_format_says_that_units_were_not_checked(form, text, name, tmp_path, cli):
    config = write(tmp_path / "gpgpusim.config", text)
    traces = folder(tmp_path / "traces", VALID)
    output = cli("check", traces / name, "--gpu-config", config, "--format", form, status=0).output
    assert "execution units were not checked" in " ".join(output.split())


@pytest.mark.parametrize("extra", ["stray text", "-gpgpu_n_mem 4", "-gpgpu_n_clusters 0"])
def test_a_kernel_that_is_checked_alone_gets_the_faults_of_the_configuration(extra, tmp_path):
    config = write(tmp_path / "gpgpusim.config", JOINED + extra)
    report = api.check(folder(tmp_path / "traces", VALID) / K1, gpu_config=config)
    assert rules_of(report) == ["bad-config"]
    assert not report.ok and not report.folders[0].runs_on


@pytest.mark.parametrize(
    ("settings", "severities"),
    [
        ("sim: 1.3", ["error"]),
        ("fork: {opcodes: [MYOP]}", ["warning"]),
        ("fork: {options: [-gpgpu_tlb_size]}", []),
        ("fork: {options: gpgpu_tlb_size}", []),
    ],
)
def test_an_option_of_no_release_needs_a_fork(settings, severities, tmp_path):
    write(tmp_path / "tracefix.yaml", settings)
    config = write(tmp_path / "gpgpusim.config", f"{JOINED}-gpgpu_tlb_size 64")
    findings = api.check(folder(tmp_path / "traces", VALID), gpu_config=config).findings
    assert [each.severity for each in findings] == severities
    assert all("under `fork` and `options`" in each.message for each in findings)


@pytest.mark.parametrize(
    ("settings", "severity"), [("sim: 1.3", "error"), ("fork: {opcodes: [MYOP]}", "warning")]
)
def test_a_scheduler_of_no_release_needs_a_fork(settings, severity, tmp_path):
    write(tmp_path / "tracefix.yaml", settings)
    config = write(tmp_path / "gpgpusim.config", f"{JOINED}-gpgpu_scheduler fifo")
    findings = api.check(folder(tmp_path / "traces", VALID), gpu_config=config).findings
    assert [(each.rule, each.severity) for each in findings] == [("bad-config", severity)]


def test_kernels_are_not_compared_with_a_configuration_that_is_rejected(tmp_path):
    config = write(tmp_path / "gpgpusim.config", BOM + JOINED.replace("65536", "many").encode())
    report = api.check(folder(tmp_path / "traces", kernel(shmem=100000)), gpu_config=config)
    assert [(each.rule, each.file, each.count) for each in report.findings] == [
        ("bad-config", "kernelslist.g", 2)
    ]


def test_headers_are_read_ahead_only_for_concurrent_kernels(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("tracefix.rules.compat._config_checks.read_kernel_start", opened.append)
    traces = folder(tmp_path / "traces", VALID)
    api.check(traces, gpu_config=write(tmp_path / "serial", JOINED), jobs=1)
    assert opened == []
    api.check(traces, gpu_config=write(tmp_path / "concurrent", f"{JOINED}{FLAG} 1"), jobs=1)
    assert len(opened) == 1


def test_too_few_units_are_reported_beside_a_truncated_kernel(tmp_path):
    config = write(tmp_path / "gpgpusim.config", JOINED + "-gpgpu_num_sp_units 1")
    traces = folder(tmp_path / "traces", VALID, VALID, suffix=".traceg.xz")
    whole = xz(kernel([[VALID_WARP] * 4]))
    (traces / "kernel-1.traceg.xz").write_bytes(whole)
    (traces / "kernel-2.traceg.xz").write_bytes(whole[:-40])
    assert rules_of(api.check(traces, gpu_config=config)) == ["bad-config", "truncated-kernel"]


@pytest.mark.parametrize(
    ("streams", "window", "dropped", "waiting"),
    [
        ("a", 32, "never", "never"),
        ("aa", 32, "never", "certain"),
        ("aaa", 32, "certain", "certain"),
        ("aaab", 3, "certain", "possible"),
        ("aab", 32, "never", "certain"),
        ("abbbb", 32, "possible", "certain"),
        ("abcd", 32, "never", "possible"),
        ("aaaaa", 2, "never", "certain"),
        ("aaaaa", 1, "never", "never"),
    ],
)
def test_what_becomes_of_concurrent_kernels(streams, window, dropped, waiting):
    assert (drops_kernels(streams, window), waits_for_ever(streams, window)) == (dropped, waiting)


@needs_shared
@pytest.mark.parametrize(
    ("name", "extra", "rule", "words"),
    [
        ("sh99k", "shmem", "bad-config", "-gpgpu_shmem_option"),
        ("hmma", "lat", "bad-config", "31 stages"),
        ("hmma", "sub", "bad-config", "fewer tensor units"),
        ("dadd", "lat2", "bad-config", "interval is above its latency"),
        ("mov", "flag", "does-not-fit", "flag.config:2"),
        ("mov", "nest", "does-not-fit", "small.config:1"),
        ("mov", "hex", None, ""),
    ],
)
def test_a_change_to_upstreams_configuration(name, extra, rule, words):
    configs = SHARED / "configs"
    files = [configs / "SM7_QV100" / file for file in ("gpgpusim.config", "trace.config")]
    without_extra = api.check(configs / name, sim="1.3", gpu_config=files)
    assert rules_of(without_extra) == (["does-not-fit"] if name == "sh99k" else [])
    files.append(configs / f"{extra}.config")
    findings = api.check(configs / name, sim="1.3", gpu_config=files).findings
    assert [(each.severity, each.rule) for each in findings] == ([("error", rule)] if rule else [])
    assert all(words in each.message for each in findings)


@needs_shared
@pytest.mark.parametrize(
    ("traces", "config", "words"),
    [
        ("configs/v75u", f"configs/gpu-simulator/{QV100}/gpgpusim.config", "unit_4"),
        ("logs/concurrent-drops-kernels/traces", "logs/concurrent-drops-kernels", FLAG),
        ("logs/bad-config/traces", "logs/bad-config", "_dp 55,64"),
        ("logs/bad-config/traces", "logs/bad-config", "-gpgpu_n_mem 3"),
    ],
)
def test_a_reported_configuration_is_an_error(traces, config, words):
    findings = api.check(SHARED / traces, gpu_config=SHARED / config).findings
    assert any(each.severity == "error" and words in each.message for each in findings)


@pytest.mark.parametrize("sim", [None, "1.3"])
def test_the_verdict_for_each_release_follows_the_configuration(sim, tmp_path):
    config = write(tmp_path / "gpgpusim.config", f"{JOINED}{FLAG} 1")
    traces = folder(tmp_path / "traces", VALID, kernel(number=2))
    (verdict,) = api.check(traces, sim=sim, gpu_config=config).folders
    assert verdict.ok and list(verdict.runs_on) == ["1.3", "dev25", "2.0"]


@pytest.mark.parametrize("extra", ["", "-gpgpu_adaptive_cache_config 1 -gpgpu_shmem_option 0,8"])
def test_an_uninitialised_header_is_not_held_against_the_configuration(extra, tmp_path):
    config = write(tmp_path / "gpgpusim.config", JOINED + extra)
    unset = kernel(shmem=90000 if extra else 2**30, binary_version=0)
    report = api.check(folder(tmp_path / "traces", unset), gpu_config=config)
    assert rules_of(report) == ["implausible-header"]
