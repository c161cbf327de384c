"""Cases for the `bad-config` rule."""

from functools import partial

from tests.support.cases import EXIT, LIST, MOV, Case, first, having, near_miss
from tests.support.traces import VALID, VALID_WARP, kernel

bad = partial(Case, "bad-config", fix=None)
fine = partial(near_miss, "bad-config")

LATENCY = "-trace_opcode_latency_initiation_"
INDEXING = "-gpgpu_memory_partition_indexing"
POLICY = "-gpgpu_scheduler"
CONCURRENT = {"-gpgpu_concurrent_kernel_sm": "1"}
DADD, HMMA = "0010 ffffffff 1 R2 DADD 1 R1 0", "0010 ffffffff 1 R2 HMMA.884 1 R1 0"
HADD = "0010 ffffffff 1 R2 HADD2 1 R1 0"
DOUBLE, OTHER = [MOV, DADD, MOV, EXIT], [MOV, EXIT]
L1_OF_32_KIB = "S:4:128:64,L:T:m:L:L,A:512:8,16:0,32"
TWO_DP_UNITS = {"-gpgpu_num_dp_units": "2"}


def collectors(generic, specialized):
    """The options for so many generic operand collectors, with or without the default others."""
    return {
        "-gpgpu_enable_specialized_operand_collector": str(int(specialized)),
        "-gpgpu_operand_collector_num_units_gen": str(generic),
    }


def on_streams(*streams):
    """A folder with one kernel for each of these CUDA streams, each longer than the last."""
    files = {
        f"kernel-{number}.traceg": kernel(
            [[[MOV] * 20 * number + [EXIT]]], number=number, cuda_stream_id=stream
        )
        for number, stream in enumerate(streams, 1)
    }
    return files | {LIST: "".join(f"{name}\n" for name in files)}


CASES = [
    bad("stray text", first(VALID), cause="rejected-option", gpu={"two": "cores"}),
    bad("a misspelt option", first(VALID), cause="rejected-option", gpu={"-gpgpu_max_cycles": "9"}),
    bad("an option of no release", first(VALID), cause="rejected-option", gpu={"-tlb_size": "9"}),
    bad("a word for a number", first(VALID), gpu={"-gpgpu_shmem_size": "large"}),
    bad("a flag of 2", first(VALID), gpu={"-gpgpu_flush_l1_cache": "2"}),
    bad(
        "an option of a later release",
        first(VALID),
        cause="newer-option",
        sim="1.3",
        gpu={"-gpgpu_lrc_enabled": "1"},
    ),
    bad(
        "a quote that is never closed",
        first(VALID),
        cause="unclosed-quote",
        gpu={"-visualizer_outputfile": '"out', "-gpgpu_l1_latency": "20"},
        not_simulated="the recorder gives options as arguments, and quotes matter only in a file",
    ),
    bad(
        "more units than schedulers",
        first(VALID),
        cause="invalid-value",
        gpu={"-gpgpu_num_sp_units": "5"},
    ),
    bad("two schedulers on widths of four", first(VALID), gpu={"-gpgpu_num_sched_per_core": "2"}),
    bad(
        "a unified cache of three and a bit L1 caches",
        first(VALID),
        gpu={"-gpgpu_cache:dl1": L1_OF_32_KIB, "-gpgpu_unified_l1d_size": "100"},
    ),
    bad("a scheduler of no release", first(VALID), cause="unknown-scheduler", gpu={POLICY: "fifo"}),
    fine("a scheduler with parameters", first(VALID), gpu={POLICY: "two_level_active:6:0:1"}),
    bad("six register banks", first(VALID), gpu={"-gpgpu_num_reg_banks": "6"}),
    fine("twelve register banks", first(VALID), gpu={"-gpgpu_num_reg_banks": "12"}),
    bad("six operand collectors", first(VALID), gpu=collectors(6, specialized=False)),
    fine("twelve operand collectors", first(VALID), gpu=collectors(12, specialized=False)),
    bad("22 operand collectors of all kinds", first(VALID), gpu=collectors(8, specialized=True)),
    bad("no operand collector", first(VALID), gpu=collectors(0, specialized=False)),
    bad("a shared memory latency of 1", first(VALID), gpu={"-gpgpu_smem_latency": "1"}),
    fine("a shared memory latency of 2", first(VALID), gpu={"-gpgpu_smem_latency": "2"}),
    bad(
        "an L1 latency of 0",
        first(VALID),
        gpu={"-gpgpu_cache:dl1": L1_OF_32_KIB, "-gpgpu_l1_latency": "0"},
    ),
    bad("17 barriers", first(VALID), gpu={"-gpgpu_num_cta_barriers": "17"}),
    bad("no instruction fetch", first(VALID), gpu={"-gpgpu_inst_fetch_throughput": "0"}),
    bad(
        "three clocks",
        first(VALID),
        cause="no-progress",
        gpu={"-gpgpu_clock_domains": "1000:1000:1000"},
    ),
    fine("four clocks", first(VALID), gpu={"-gpgpu_clock_domains": "1e3:1000.:1000:850.5"}),
    bad(
        "tensor cores that are not available",
        first(VALID),
        gpu={"-gpgpu_tensor_core_avail": "0", "-gpgpu_num_tensor_core_units": "4"},
    ),
    bad("too many threads", first(VALID), gpu={"-gpgpu_shader_core_pipeline": "4096:32"}),
    bad("eight sub-partitions", first(VALID), cause="partition-count", gpu={"-gpgpu_n_mem": "4"}),
    bad("an indexing scheme of 3", first(VALID), cause="partition-scheme", gpu={INDEXING: "3"}),
    bad(
        "bitwise indexing of six channels",
        first(VALID),
        cause="channel-count",
        gpu={INDEXING: "1", "-gpgpu_n_mem": "6"},
    ),
    bad(
        "three concurrent kernels on one stream",
        on_streams(0, 0, 0),
        cause="dropped-kernels",
        gpu=CONCURRENT,
    ),
    bad(
        "concurrent kernels on two streams",
        on_streams(0, 1, 0),
        "warning",
        "maybe-dropped-kernels",
        sim="1.3",
        gpu=CONCURRENT,
    ),
    bad(
        "two concurrent kernels on one stream",
        on_streams(0, 0),
        cause="waiting-kernel",
        sim="1.2",
        gpu=CONCURRENT,
    ),
    bad(
        "a stream that repeats outside the window",
        on_streams(0, 1, 2, 0),
        "warning",
        "maybe-waiting-kernel",
        gpu=CONCURRENT | {"-gpgpu_max_concurrent_kernel": "2"},
    ),
    bad(
        "the shared memory of two thread blocks",
        first(kernel([[VALID_WARP]] * 3, shmem=50000)),
        cause="shared-memory-option",
        at="-shmem",
        gpu={"-gpgpu_shmem_size": "131072"},
    ),
    bad(
        "more shared memory than the unified cache",
        first(kernel(shmem=1000)),
        cause="no-l1-cache",
        gpu={"-gpgpu_shmem_option": "0,160"},
    ),
    bad(
        "33 thread blocks on an SM",
        first(kernel([[OTHER]] * 65)),
        cause="resident-blocks",
        gpu={"-gpgpu_shader_cta": "64"},
    ),
    bad(
        "an interval above the latency",
        having(DADD),
        cause="pipeline-stage",
        at="0010",
        gpu={f"{LATENCY}dp": "8,16"},
    ),
    bad("one stage too many", having(HMMA), gpu={f"{LATENCY}spec_op_3": "10,2"}),
    bad("one stage too many for the DP unit", having(DADD), gpu={f"{LATENCY}dp": "23,4"}),
    bad("half an interval adds stages", having(HADD), gpu={f"{LATENCY}sp": "26,14"}),
    bad(
        "PTX latencies with semicolons",
        first(VALID),
        cause="pipeline-depth",
        gpu={"-ptx_opcode_latency_fp": "4;13;4;5;39"},
    ),
    bad(
        "an unused pipeline of no stages", first(VALID), gpu={"-ptx_opcode_latency_dp": "8,0,8,8,9"}
    ),
    bad("a latency of 512", having(DADD), cause="long-latency", gpu={f"{LATENCY}dp": "512,512"}),
    bad("a latency alone", having(HMMA), cause="no-interval", gpu={f"{LATENCY}spec_op_3": "9"}),
    bad(
        "a third warp and two units",
        first(kernel([[OTHER, OTHER, DOUBLE]])),
        cause="scheduler-without-unit",
        at="0010",
        gpu=TWO_DP_UNITS,
    ),
    bad("three small blocks on an SM", first(kernel([[DOUBLE]] * 5)), gpu=TWO_DP_UNITS),
    bad(
        "only the first warp needs the unit",
        first(kernel([[DOUBLE, OTHER, OTHER]])),
        "warning",
        gpu=TWO_DP_UNITS,
    ),
    bad("a limit on cycles", first(VALID), "warning", gpu={"-gpgpu_max_cycle": "1000000"}),
    bad("a number with a comma", first(VALID), "warning", gpu={"-gpgpu_l1_latency": "1,000"}),
    fine("hex", first(kernel(shmem=98304)), gpu={"-gpgpu_shmem_size": "0x18000"}),
    fine("bitwise indexing of eight channels", first(VALID), gpu={INDEXING: "1"}),
    fine("five channels round up to eight", first(VALID), gpu={"-gpgpu_n_mem": "5"}),
    fine("a stream for each concurrent kernel", on_streams(0, 1, 2, 3), sim="1.3", gpu=CONCURRENT),
    fine(
        "a window of two kernels",
        on_streams(0, 0, 0, 0),
        sim="1.3",
        gpu=CONCURRENT | {"-gpgpu_max_concurrent_kernel": "2"},
    ),
    fine(
        "one thread block on each SM",
        first(kernel([[VALID_WARP]] * 2, shmem=50000)),
        gpu={"-gpgpu_shmem_size": "131072"},
    ),
    fine("five integer latencies", first(VALID), gpu={"-ptx_opcode_latency_int": "4,4,4,4,21"}),
    fine("the last stage", having(HMMA), gpu={f"{LATENCY}spec_op_3": "9,2"}),
    fine("the last stage of the DP unit", having(DADD), gpu={f"{LATENCY}dp": "22,4"}),
    fine("a bad latency that no opcode uses", first(VALID), gpu={f"{LATENCY}dp": "8,16"}),
    fine(
        "double precision on the deeper SFU",
        having(DADD),
        gpu={"-gpgpu_num_dp_units": "0", f"{LATENCY}dp": "200,4"},
    ),
    fine("two warps and two units", first(kernel([[DOUBLE] * 2])), gpu=TWO_DP_UNITS),
    fine(
        "two units without the sub-core model",
        first(kernel([[DOUBLE] * 4])),
        gpu=TWO_DP_UNITS | {"-gpgpu_sub_core_model": "0"},
    ),
]
