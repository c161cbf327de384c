"""The failures that people take for a fault of the trace, and what they really are."""

from typing import NamedTuple

from tracefix.diagnosis.rule_messages import failures_in
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.kernel.block_count import BlockCount
from tracefix.rules.kernel.truncated_kernel import TruncatedKernel
from tracefix.rules.lists.missing_list import MissingList
from tracefix.rules.lists.not_grouped import NotGrouped
from tracefix.simulators import messages
from tracefix.simulators.logs import Log


class KnownFailure(NamedTuple):
    """A failure of PTX mode, the tracer, the post-processor or the machine."""

    # The log has all of these.
    signs: tuple[str, ...]
    explanation: str
    # The rules whose errors it leaves in the trace. With none, the trace is not affected.
    leaves: tuple[type[BuiltInRule], ...] = ()
    # Whether any program may print the signs.
    is_generic: bool = False
    # Whether a run that reads traces cannot fail this way, although its log may have the signs.
    is_ptx_only: bool = False


_PTX_MODE = "This is not a trace fault: the run was in PTX mode, which reads no traces. "
_TRUNCATED = (
    " The kernel that it was tracing is truncated. `tracefix repair` keeps the finished ones."
)
_LEFT_BY_TRACER = (TruncatedKernel, NotGrouped, MissingList)
_OUT_OF_MEMORY = (
    "The process ran out of memory, which is not a trace fault. "
    "The simulator holds every instruction of the resident thread blocks: "
    "give it more memory, or fewer blocks with `tracefix select --blocks`. "
    "Upstream's post-processor holds a whole kernel: "
    "use `tracefix process`, whose memory is bounded."
)

KNOWN_FAILURES = (
    KnownFailure(
        ("Syntax error", ".ptx"),
        _PTX_MODE + "GPGPU-Sim's parser met PTX that it does not know, usually from a newer CUDA. "
        "Compile with an older toolkit, or simulate SASS traces.",
        is_ptx_only=True,
    ),
    KnownFailure(
        ("no PTX implementation found",),
        _PTX_MODE + "The kernel's binary has no PTX, as in cuBLAS, cuDNN and PyTorch. "
        "Compile with -gencode arch=compute_XX,code=compute_XX, or trace it and simulate SASS.",
    ),
    KnownFailure(
        ("dst_start_addr % 32 == 0",),
        "This is not a trace fault: an older GPGPU-Sim core, usually in PTX mode, "
        "asserts that each cudaMemcpy starts at a multiple of 32 bytes. "
        "Set -gpgpu_perf_sim_memcpy 0, or use the core of Accel-Sim 1.2 or later.",
    ),
    KnownFailure(
        ("inst should not be null",),
        "This is not a trace fault: a newer Accel-Sim front end "
        "is running on an older GPGPU-Sim core. "
        "Update gpu-simulator/gpgpu-sim to match, and build again.",
    ),
    KnownFailure(
        ("mem_oper_idx == -1",),
        "The tracer aborted, not the simulator: "
        "versions from before 2022 cannot handle the two memory operands of LDGSTS. "
        "Update and rebuild it." + _TRUNCATED,
        _LEFT_BY_TRACER,
    ),
    KnownFailure(
        ("cudaGetLastError() == cudaSuccess",),
        "The tracer aborted, not the simulator: "
        "the traced program hit a CUDA error, such as an illegal access. "
        "Run it under compute-sanitizer." + _TRUNCATED,
        _LEFT_BY_TRACER,
    ),
    KnownFailure(
        ("IS_LARGER_THAN_24BIT",),
        "NVBit aborted while it instrumented a kernel. That is a bug in NVBit: try a newer version."
        + _TRUNCATED,
        _LEFT_BY_TRACER,
    ),
    KnownFailure(
        ("Warning: Thread block 0,0,0 is empty",),
        "Upstream's post-processor found thread blocks with no lines, "
        "and calls each of them 0,0,0. "
        "The raw kernel is truncated, or only a window of its instructions was traced.",
        (*_LEFT_BY_TRACER, BlockCount),
    ),
    KnownFailure(
        ("Invalid file path",),
        "Upstream's post-processor did not accept its argument: "
        "some versions want the folder, and some the list. `tracefix process` accepts either.",
        (NotGrouped,),
        is_generic=True,
    ),
    KnownFailure(
        (messages.OUT_OF_MEMORY,), _OUT_OF_MEMORY, (TruncatedKernel, NotGrouped), is_generic=True
    ),
    KnownFailure(("Killed",), _OUT_OF_MEMORY, (NotGrouped,), is_generic=True),
    KnownFailure(("oom-kill",), _OUT_OF_MEMORY, (NotGrouped,), is_generic=True),
)


def find_known_failure(log: Log) -> KnownFailure | None:
    """Return the first known failure whose signs are in a log."""
    # The simulator's own message says more than a failure earlier in the same job.
    has_simulator_message = any(message not in messages.GENERIC for message in failures_in(log))
    for failure in KNOWN_FAILURES:
        if (
            all(map(log.says, failure.signs))
            and (log.is_accel_sim or not failure.is_generic)
            and not (failure.is_ptx_only and log.kernel_path)
            and not (failure.leaves and has_simulator_message)
        ):
            return failure
    return None
