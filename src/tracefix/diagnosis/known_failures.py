"""The failures that people take for a fault of the trace, and what they really are."""

from collections.abc import Callable
from typing import NamedTuple

from tracefix.checker import suggest
from tracefix.diagnoses import DiagnosisCause
from tracefix.diagnosis import predictions
from tracefix.diagnosis.rule_messages import failures_in
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.kernel.block_count import BlockCount
from tracefix.rules.kernel.truncated_kernel import TruncatedKernel
from tracefix.rules.lists.missing_list import MissingList
from tracefix.rules.lists.not_grouped import NotGrouped
from tracefix.simulators import messages
from tracefix.simulators.logs import Log
from tracefix.trace.patterns import lazy_pattern

# A shell's report of a killed command, which may be left out.
_KILLED = lazy_pattern(r"(?m)(?:^|\d|:) *Killed\b *(.*)")
# A command that starts one of Accel-Sim's programs.
_OUR_COMMAND = lazy_pattern(r"(?i)accel-sim|gpgpu|post-traces|tracer_tool|kernelslist|-trace ")


def _in_any_log(_log: Log) -> bool:
    return True


def _in_ptx_mode(log: Log) -> bool:
    # Accel-Sim's own list of options mentions ".ptx" too.
    return log.says(".ptx") and not (log.has_simulator_output or log.kernel_path)


def _shows_no_kernel(log: Log) -> bool:
    # A job's stderr, or the end of its stdout, names no file even if kernels have run.
    return not (log.kernel_path or log.launch or log.run.reports)


def _before_any_kernel(log: Log) -> bool:
    return log.program == "simulator" and _shows_no_kernel(log) and _has_not_failed_by_itself(log)


def _under_the_tracer(log: Log) -> bool:
    return log.program == "tracer"


def _simulator_is_silent(log: Log) -> bool:
    # The simulator's own message says more than another failure in the same job.
    return all(message in messages.GENERIC for message in failures_in(log))


def _has_no_other_message(log: Log) -> bool:
    return log.program is not None and _simulator_is_silent(log)


def _has_not_failed_by_itself(log: Log) -> bool:
    """Return whether the log has no failure of the simulator, not even an unknown assertion."""
    is_asserted = log.program == "simulator" and log.says("Assertion `")
    return _has_no_other_message(log) and not is_asserted


def _one_of_ours_was_killed(log: Log) -> bool:
    commands = _KILLED.findall(log.text)
    return _has_not_failed_by_itself(log) and any(_is_ours(command, log) for command in commands)


def _is_ours(command: str, log: Log) -> bool:
    if command.startswith("timeout "):
        return False  # It may have done the killing itself.
    # The tracer runs inside the user's program, which may have any name.
    if log.program == "tracer" or _OUR_COMMAND.search(command):
        return True
    # If the command is left out or is a variable, it is the program whose output stops there.
    was_running = log.has_simulator_output or log.program != "simulator"
    return was_running and command.lstrip('"')[:1] in ("", "$")


class KnownFailure(NamedTuple):
    """A failure of start-up, PTX mode, the tracer, the post-processor or the machine."""

    summary: str
    cause: DiagnosisCause
    # The log has one of these.
    signs: tuple[str, ...]
    explanation: str
    # What else must be true of the log, since other programs may print the signs too.
    applies: Callable[[Log], bool] = _in_any_log
    # The rules whose errors it leaves in the trace. With such an error, the trace is at fault.
    leaves: tuple[type[BuiltInRule], ...] = ()
    # Finds the faults that bring a simulation to this end, as a hang does to its time limit.
    may_result_from: predictions.Predictor | None = None


PTX_MODE = "This is not a trace fault: the run was in PTX mode, which reads no traces."
NEVER_OPENED = "The simulator stopped at start-up, so the trace was never opened."
_TRUNCATED = (
    f"The kernel that it was tracing is truncated. `{suggest.REPAIR_COMMAND}` keeps the finished "
    "ones."
)
_LEFT_BY_TRACER = (TruncatedKernel, NotGrouped, MissingList)
_USE_LESS_MEMORY = (
    "The simulator holds every instruction of the resident thread blocks: "
    f"give it more memory, or fewer blocks with `{suggest.FEWER_BLOCKS_COMMAND}`. "
    "Upstream's post-processor holds a whole kernel: "
    f"use `{suggest.PROCESS_COMMAND}`, whose memory is bounded."
)

_AT_START_UP = (
    KnownFailure(
        "an option was rejected",
        "config",
        messages.REJECTED_OPTION,
        f"{NEVER_OPENED} It does not accept the option that it names. "
        "Use the configuration files that came with this build, or remove the option.",
        _shows_no_kernel,
    ),
    KnownFailure(
        "a configuration file is missing",
        "config",
        ("ERROR: Cannot open config file", "Could not open configuration file"),
        f"{NEVER_OPENED} It could not open a configuration file. "
        "Check the path, which is relative to the folder in which it runs.",
        _before_any_kernel,
    ),
    KnownFailure(
        "the power model's file is missing",
        "config",
        ("Error: File not found At line 0, column 0", "XML Parsing error inside file"),
        f"{NEVER_OPENED} The power model could not read its XML file. Copy the file that "
        "-accelwattch_xml_file names into the run's folder, or set -power_simulation_enabled 0.",
        _before_any_kernel,
    ),
    KnownFailure(
        "a library does not match",
        "environment",
        ("symbol lookup error", "error while loading shared libraries", "not found (required by"),
        f"{NEVER_OPENED} A shared library is missing, or is from another build, such as CUDA's "
        "own libcudart. Source gpu-simulator/setup_environment.sh in the job, and build again.",
        _before_any_kernel,
    ),
    KnownFailure(
        "the simulator was not found",
        "environment",
        (
            "accel-sim.out: No such file",
            "accel-sim.out: command not found",
            "accel-sim.out: not found",
            "accel-sim.out: Permission denied",
        ),
        "The shell could not start the simulator, so the trace was never opened. Check its path.",
        _before_any_kernel,
    ),
)
_IN_THE_SIMULATOR = (
    KnownFailure(
        "PTX that is too new",
        "simulator",
        ("Syntax error",),
        f"{PTX_MODE} GPGPU-Sim's parser met PTX that it does not know, usually from a newer CUDA. "
        "Compile with an older toolkit, or simulate SASS traces.",
        _in_ptx_mode,
    ),
    KnownFailure(
        "a kernel has no PTX",
        "environment",
        ("no PTX implementation found",),
        f"{PTX_MODE} The kernel's binary has no PTX, as in cuBLAS, cuDNN and PyTorch. "
        "Compile with -gencode arch=compute_XX,code=compute_XX, or trace it and simulate SASS.",
    ),
    KnownFailure(
        "an unaligned memcpy on an old core",
        "simulator",
        ("dst_start_addr % 32 == 0",),
        "This is not a trace fault: an older GPGPU-Sim core, usually in PTX mode, "
        "asserts that each cudaMemcpy starts at a multiple of 32 bytes. "
        "Set -gpgpu_perf_sim_memcpy 0, or use the core of Accel-Sim 1.2 or later.",
    ),
    KnownFailure(
        "the core is older than the front end",
        "simulator",
        ("inst should not be null",),
        "This is not a trace fault: a newer Accel-Sim front end "
        "is running on an older GPGPU-Sim core. "
        "Update gpu-simulator/gpgpu-sim to match, and build again.",
    ),
)
_WHILE_TRACING = (
    KnownFailure(
        "the tracer is too old for LDGSTS",
        "environment",
        ("mem_oper_idx == -1",),
        "The tracer aborted, not the simulator: "
        "versions from before 2022 cannot handle the two memory operands of LDGSTS. "
        f"Update and rebuild it. {_TRUNCATED}",
        _simulator_is_silent,
        _LEFT_BY_TRACER,
    ),
    KnownFailure(
        "a CUDA error while tracing",
        "environment",
        ("cudaGetLastError() == cudaSuccess", "err == cudaSuccess"),
        "The tracer aborted, not the simulator: "
        "the traced program hit a CUDA error, such as an illegal access. "
        f"Run it under compute-sanitizer. {_TRUNCATED}",
        _has_no_other_message,
        _LEFT_BY_TRACER,
    ),
    KnownFailure(
        "a bug in NVBit",
        "environment",
        ("IS_LARGER_THAN_24BIT",),
        "NVBit aborted while it instrumented a kernel. That is a bug in NVBit: "
        f"try a newer version. {_TRUNCATED}",
        _simulator_is_silent,
        _LEFT_BY_TRACER,
    ),
    KnownFailure(
        "the CUDA toolkit is too old",
        "environment",
        ("is not defined for option 'gpu-architecture'", "is not defined for option 'binary'"),
        "NVBit could not disassemble a kernel, because the CUDA toolkit is too old for the GPU. "
        "Put the cuobjdump and nvdisasm of a toolkit that knows the GPU first on PATH.",
        _under_the_tracer,
    ),
    KnownFailure(
        "the simulator's libcudart was loaded",
        "environment",
        ("this function has not been implemented yet",),
        "That warning is GPGPU-Sim's, so the simulator's libcudart was probably loaded while "
        "tracing. Trace in a shell in which setup_environment has not been sourced.",
        _under_the_tracer,
    ),
    KnownFailure(
        "a crash under the tracer",
        "environment",
        (messages.SEGFAULT, "SIGSEGV"),
        "The program crashed under the tracer, and the simulator is not involved. "
        "Check that it runs without the tracer, and that NVBit supports the GPU and its driver.",
        _under_the_tracer,
        _LEFT_BY_TRACER,
    ),
    KnownFailure(
        "empty thread blocks",
        "trace",
        ("Warning: Thread block 0,0,0 is empty",),
        "Upstream's post-processor found thread blocks with no lines, "
        "and calls each of them 0,0,0. "
        "The raw kernel is truncated, or only a window of its instructions was traced.",
        _simulator_is_silent,
        (*_LEFT_BY_TRACER, BlockCount),
    ),
    KnownFailure(
        "the post-processor refused its argument",
        "environment",
        ("Invalid file path",),
        "Upstream's post-processor did not accept its argument: some versions want the folder, "
        f"and some the list. `{suggest.PROCESS_COMMAND}` accepts either.",
        _has_no_other_message,
        (NotGrouped,),
    ),
)
# A scheduler that ends a job also kills its processes, so its reason comes before "Killed".
_FROM_OUTSIDE = (
    KnownFailure(
        "the time limit was reached",
        "limit",
        (
            "DUE TO TIME LIMIT",
            "job killed: walltime",
            "job killed: cput",
            "TERM_RUNLIMIT",
            "TERM_CPULIMIT",
            "CPU time limit exceeded",
            "exceeded hard wallclock time",
        ),
        "The job was ended at its time limit. Give it more time, or less work.",
        _has_not_failed_by_itself,
        may_result_from=predictions.hanging,
    ),
    KnownFailure(
        "out of memory",
        "environment",
        (
            messages.OUT_OF_MEMORY,
            "oom-kill",
            "oom_kill",
            "Exceeded job memory limit",
            "job killed: mem",
            "job killed: vmem",
            "TERM_MEMLIMIT",
        ),
        f"The process ran out of memory. {_USE_LESS_MEMORY}",
        _has_not_failed_by_itself,
        (TruncatedKernel, NotGrouped),
        predictions.exhausting_memory,
    ),
    KnownFailure(
        "the job was cancelled",
        "environment",
        ("CANCELLED AT", "TERM_OWNER", "TERM_ADMIN", "TERM_PREEMPT"),
        "The scheduler cancelled the job, on request or because it lost its node. Run it again.",
        _has_not_failed_by_itself,
        may_result_from=predictions.hanging,
    ),
    KnownFailure(
        "out of memory",
        "environment",
        ("Killed",),
        "The process was killed with no reason given, so it probably ran out of memory. "
        + _USE_LESS_MEMORY,
        _one_of_ours_was_killed,
        (NotGrouped,),
        predictions.exhausting_memory,
    ),
    KnownFailure(
        "the disk is full",
        "environment",
        ("No space left on device", "Disk quota exceeded"),
        "The disk or the quota is full, so output was lost. Free some space, and run it again.",
        _has_not_failed_by_itself,
        _LEFT_BY_TRACER,
    ),
)
KNOWN_FAILURES = (*_AT_START_UP, *_IN_THE_SIMULATOR, *_WHILE_TRACING, *_FROM_OUTSIDE)


def find_known_failure(log: Log) -> KnownFailure | None:
    """Return the first known failure that a log shows."""
    shown = (each for each in KNOWN_FAILURES if any(map(log.says, each.signs)))
    return next((failure for failure in shown if failure.applies(log)), None)
