"""Failures that people take for a fault of the trace, and what they are."""

from typing import NamedTuple

from tracefix.simulators.logs import GENERIC, Log


class OtherFailure(NamedTuple):
    # The log has all of these.
    signs: tuple[str, ...]
    explanation: str
    # The rules whose findings it leaves behind. With none, the trace is innocent.
    leaves: tuple[str, ...] = ()
    # Any program may print it.
    generic: bool = False
    # A run that reads traces cannot have it, though its shell and its list of options say as much.
    ptx_only: bool = False


_PTX = "This is not a trace fault: the run was in PTX mode, which reads no traces. "
_CUT = " The kernel that it was tracing is cut; `tracefix repair` keeps the finished ones."
_TRACER_LEAVES = ("truncated-kernel", "not-grouped", "missing-list")
_MEMORY = (
    "The process ran out of memory, which is not a trace fault. The simulator holds every "
    "instruction of the blocks that are resident: give it more memory, or fewer blocks with "
    "`tracefix select --blocks`. Upstream's post-processor holds a whole kernel: use `tracefix "
    "process`, whose memory is bounded."
)

OTHER_FAILURES = (
    OtherFailure(
        ("Syntax error", ".ptx"),
        _PTX + "GPGPU-Sim's parser met PTX that it does not know, usually from a newer CUDA. "
        "Compile with an older toolkit, or simulate SASS traces.",
        ptx_only=True,
    ),
    OtherFailure(
        ("no PTX implementation found",),
        _PTX + "The kernel's binary has no PTX, as in cuBLAS, cuDNN and PyTorch. Compile with "
        "-gencode arch=compute_XX,code=compute_XX, or trace it and simulate SASS.",
    ),
    OtherFailure(
        ("dst_start_addr % 32 == 0",),
        "This is not a trace fault: an older GPGPU-Sim core, usually in PTX mode, asserts that "
        "each cudaMemcpy starts on a multiple of 32 bytes. Set -gpgpu_perf_sim_memcpy 0, or use "
        "the core of Accel-Sim 1.2 or later.",
    ),
    OtherFailure(
        ("inst should not be null",),
        "This is not a trace fault: a newer Accel-Sim front end is running on an older GPGPU-Sim "
        "core. Update gpu-simulator/gpgpu-sim to match, and build again.",
    ),
    OtherFailure(
        ("mem_oper_idx == -1",),
        "The tracer aborted, not the simulator: before 2022 it cannot handle the two memory "
        "operands of LDGSTS. Update and rebuild it." + _CUT,
        _TRACER_LEAVES,
    ),
    OtherFailure(
        ("cudaGetLastError() == cudaSuccess",),
        "The tracer aborted, not the simulator: the traced program hit a CUDA error, such as an "
        "illegal access. Run it under compute-sanitizer." + _CUT,
        _TRACER_LEAVES,
    ),
    OtherFailure(
        ("IS_LARGER_THAN_24BIT",),
        "NVBit aborted while it instrumented a kernel. That is a bug of NVBit's: try a newer one."
        + _CUT,
        _TRACER_LEAVES,
    ),
    OtherFailure(
        ("Warning: Thread block 0,0,0 is empty",),
        "Upstream's post-processor found blocks with no lines, and calls each of them 0,0,0. The "
        "raw kernel is cut, or was traced with a window.",
        (*_TRACER_LEAVES, "block-count"),
    ),
    OtherFailure(
        ("Invalid file path",),
        "Upstream's post-processor did not take its argument: some versions want the folder and "
        "some the list. `tracefix process` takes either.",
        ("not-grouped",),
        generic=True,
    ),
    OtherFailure(("std::bad_alloc",), _MEMORY, ("truncated-kernel", "not-grouped"), generic=True),
    OtherFailure(("Killed",), _MEMORY, ("not-grouped",), generic=True),
    OtherFailure(("oom-kill",), _MEMORY, ("not-grouped",), generic=True),
)


def other_failure(log: Log) -> OtherFailure | None:
    # The simulator's own message says more than a mishap earlier in the same job.
    has_own = any(message not in GENERIC for message in log.failures())
    for other in OTHER_FAILURES:
        if (
            all(map(log.says, other.signs))
            and (log.is_accel_sim or not other.generic)
            and not (other.ptx_only and log.kernel_path)
            and not (other.leaves and has_own)
        ):
            return other
    return None
