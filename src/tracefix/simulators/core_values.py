"""The values of an SM's banks, ports, collectors and clocks with which no simulation ends.

The simulator's defaults for these are valid, so only the options that the files set are checked.
"""

from collections.abc import Iterator

from tracefix.simulators.gpu_config import SCHEDULER_COUNT, GpuConfig
from tracefix.trace.patterns import lazy_pattern

SCHEDULER = "-gpgpu_scheduler"
# The simulator looks for each of these anywhere in the option's value.
SCHEDULER_NAMES = ("lrr", "gto", "rrr", "old", "two_level_active", "warp_limiting")
_BANKS = "-gpgpu_num_reg_banks"
_COLLECTORS = "-gpgpu_operand_collector_num_"
_GENERIC_COLLECTORS = f"{_COLLECTORS}units_gen"
_SPECIALIZED = "-gpgpu_enable_specialized_operand_collector"
_SPECIALIZED_KINDS = ("sp", "dp", "sfu", "int", "tensor_core", "mem")
_MAX_BARRIERS = 16
_THROUGHPUTS = (
    "-gpgpu_reg_file_port_throughput",
    "-gpgpu_inst_fetch_throughput",
    "-gpgpu_max_insn_issue_per_warp",
)
_GENERIC_PORTS = (f"{_COLLECTORS}in_ports_gen", f"{_COLLECTORS}out_ports_gen")
_FREQUENCY = r"\s*\+?(\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_CLOCKS = lazy_pattern(":".join([_FREQUENCY] * 4))


def invalid_core_values(gpu: GpuConfig) -> Iterator[str]:
    """Yield a message for each value at which the simulator aborts, whatever the trace."""
    minimums = {_BANKS: 1, "-gpgpu_smem_latency": 2}
    if gpu.sets("-gpgpu_cache:dl1") and gpu.text("-gpgpu_cache:dl1") != "none":
        minimums["-gpgpu_l1_latency"] = 1
    if not gpu.number(_SPECIALIZED):
        minimums[_GENERIC_COLLECTORS] = 1
    yield from _too_low(gpu, minimums)
    if gpu.number(barriers := "-gpgpu_num_cta_barriers") > _MAX_BARRIERS:
        yield f"{gpu.cite(barriers)} is too high: lower it to {_MAX_BARRIERS}"
    if gpu.number("-gpgpu_sub_core_model") and gpu.number(SCHEDULER_COUNT) > 0:
        yield from _sub_core_faults(gpu)


def stalling_values(gpu: GpuConfig) -> Iterator[str]:
    """Yield a message for each value with which the simulator starts, but finishes no kernel."""
    needed = (*_THROUGHPUTS, *(() if gpu.number(_SPECIALIZED) else _GENERIC_PORTS))
    yield from _too_low(gpu, dict.fromkeys(needed, 1))
    if gpu.sets(clocks := "-gpgpu_clock_domains"):
        match = _CLOCKS.match(gpu.text(clocks))
        if not (match and all(map(float, match.groups()))):
            yield f"{gpu.cite(clocks)} is not four frequencies: write it like 1132:1132:1132:850"


def has_unknown_scheduler(gpu: GpuConfig) -> bool:
    """Return whether the files name a warp scheduler that no release has."""
    return gpu.sets(SCHEDULER) and not any(name in gpu.text(SCHEDULER) for name in SCHEDULER_NAMES)


def _too_low(gpu: GpuConfig, minimums: dict[str, int]) -> Iterator[str]:
    for option, minimum in minimums.items():
        if gpu.sets(option) and gpu.number(option) < minimum:
            yield f"{gpu.cite(option)} is too low: set it to {minimum} or more"


def _sub_core_faults(gpu: GpuConfig) -> Iterator[str]:
    """Yield what the sub-core model cannot divide among the schedulers."""
    schedulers = gpu.number(SCHEDULER_COUNT)
    need = f"the sub-core model needs a multiple of {gpu.cite(SCHEDULER_COUNT)}"
    if gpu.sets(_BANKS) and gpu.number(_BANKS) % schedulers:
        yield f"{gpu.cite(_BANKS)} does not divide evenly: {need}"
    # Without the flag, the files may be an excerpt of a configuration that turns it off.
    if gpu.sets(_SPECIALIZED):
        kinds = ("gen", *(_SPECIALIZED_KINDS if gpu.number(_SPECIALIZED) else ()))
        total = sum(gpu.number(f"{_COLLECTORS}units_{kind}") for kind in kinds)
        if total % schedulers:
            option = _SPECIALIZED if gpu.number(_SPECIALIZED) else _GENERIC_COLLECTORS
            yield f"{gpu.cite(option)} gives an SM {total} operand collectors, but {need}"
    available, units = "-gpgpu_tensor_core_avail", "-gpgpu_num_tensor_core_units"
    if gpu.sets(available) and not gpu.number(available) and gpu.number(units):
        yield f"{gpu.cite(available)} leaves {gpu.cite(units)} without a pipeline: set that to 0"
