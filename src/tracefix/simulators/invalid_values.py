"""The values of options with which the simulator runs no kernel, whatever the trace."""

import math
import re
from collections.abc import Iterator

from tracefix.simulators.core_values import invalid_core_values
from tracefix.simulators.execution_units import (
    COUNT,
    DEPTH,
    DEPTH_SOURCES,
    INPUT_WIDTH,
    OUTPUT_WIDTH,
    specialized_units,
)
from tracefix.simulators.gpu_config import CORE_PIPELINE, SCHEDULER_COUNT, GpuConfig
from tracefix.trace.patterns import lazy_pattern

_MAX_THREADS = 2048
_WIDTHS = "-gpgpu_pipeline_widths"
_AT_LEAST_ONE = (
    "-gpgpu_n_clusters",
    "-gpgpu_n_cores_per_cluster",
    "-gpgpu_n_mem",
    "-gpgpu_n_sub_partition_per_mchannel",
    "-gpgpu_shader_cta",
    "-gpgpu_max_concurrent_kernel",
    SCHEDULER_COUNT,
)
# Where `-gpgpu_pipeline_widths` has the widths before and after each unit's operand collector.
_WIDTH_POSITIONS = {
    "sp": (0, 5),
    "dp": (1, 6),
    "int": (2, 7),
    "sfu": (3, 8),
    "mem": (4, 9),
    "tensor_core": (11, 12),
}
_WIDTHS_WITHOUT_TENSOR_CORES = 11
# Upstream's configurations for Turing and Ampere lack the sixth integer latency, and still run.
_OFTEN_LEFT_OUT = ("-ptx_opcode_latency_int", 5)
# The sets, line size and ways of a cache.
_CACHE_GEOMETRY = lazy_pattern(r"[NS]:([0-9]{1,9}):([0-9]{1,9}):([0-9]{1,9}),")


def invalid_values(gpu: GpuConfig) -> Iterator[str]:
    """Yield a message for each value that stops the simulator before it has run a kernel."""
    yield from _core_pipeline(gpu)
    if not gpu.is_readable:
        return
    for option in _AT_LEAST_ONE:
        if not 0 < gpu.number(option) < 2**31:
            yield f"{gpu.cite(option)} is not a positive number: set it to 1 or more"
    if gpu.number("-gpgpu_adaptive_cache_config") and shared_memory_options(gpu) is None:
        yield f"{gpu.cite('-gpgpu_shmem_option')} is not a list of sizes: write it like 0,32,96"
    yield from _unified_cache(gpu)
    yield from invalid_core_values(gpu)
    for option, fields in specialized_units(gpu).items():
        if len(fields) <= OUTPUT_WIDTH:
            yield f"{gpu.cite(option)} lacks some numbers: write it like 1,4,4,4,4,NAME"
        elif fields[COUNT] and not fields[DEPTH]:
            yield f"{gpu.cite(option)} has a latency of 0: set its third number to 1 or more"
    if not gpu.is_excerpt:
        yield from _pipeline_widths(gpu)


def unsized_pipelines(gpu: GpuConfig) -> Iterator[str]:
    """Yield a message for each latency option that leaves a pipeline's depth unset, or at 0."""
    for kind, sources in DEPTH_SOURCES.items():
        if not gpu.number(f"-gpgpu_num_{kind}_units"):
            continue
        depths = []
        for option, index in sources:
            numbers = gpu.numbers(option)
            if index < len(numbers):
                depths.append(numbers[index])
            elif (option, index) != _OFTEN_LEFT_OUT:
                yield (
                    f"{gpu.cite(option)} is not readable as far as number {index + 1}, which sizes "
                    f"the {kind.upper()} pipeline: write integers with only commas between them"
                )
        if depths and not any(depths):
            option, index = sources[0]
            yield (
                f"{gpu.cite(option)} gives the {kind.upper()} pipeline no stages: "
                f"raise number {index + 1}"
            )


def shared_memory_options(gpu: GpuConfig) -> list[int] | None:
    """Return the KiB that an adaptive cache can give to shared memory. None if any is invalid."""
    sizes = [
        re.match(r" *\+?[0-9]{1,9}", field) for field in gpu.text("-gpgpu_shmem_option").split(",")
    ]
    return sorted(int(size[0]) for size in sizes if size) if all(sizes) else None


def _core_pipeline(gpu: GpuConfig) -> Iterator[str]:
    numbers, cited = gpu.numbers(CORE_PIPELINE, ":"), gpu.cite(CORE_PIPELINE)
    if len(numbers) < 2 or numbers[1] != 32:
        yield f"{cited} does not give a warp size of 32: write it like 2048:32"
    elif numbers[0] % 32 or numbers[0] > _MAX_THREADS:
        yield f"{cited} must give an SM a multiple of 32 threads, and at most {_MAX_THREADS}"


def _unified_cache(gpu: GpuConfig) -> Iterator[str]:
    option = "-gpgpu_unified_l1d_size"
    if geometry := _CACHE_GEOMETRY.match(gpu.text("-gpgpu_cache:dl1")):
        size = math.prod(map(int, geometry.groups())) // 1024
        if size and gpu.number(option) % size:
            yield f"{gpu.cite(option)} must be a multiple of the {size} KiB of -gpgpu_cache:dl1"


def _pipeline_widths(gpu: GpuConfig) -> Iterator[str]:
    has_tensor_cores = gpu.number("-gpgpu_tensor_core_avail")
    needed = _WIDTHS_WITHOUT_TENSOR_CORES + (2 if has_tensor_cores else 0)
    fields = [field for field in gpu.text(_WIDTHS).split(",") if field][:needed]
    widths = [int(match[0]) for field in fields if (match := re.match(r" *[0-9]{1,9}", field))]
    if len(widths) < needed:
        yield f"{gpu.cite(_WIDTHS)} is too short: give it {needed} numbers"
    elif gpu.number("-gpgpu_sub_core_model"):
        for kind, (before, after) in _WIDTH_POSITIONS.items():
            option = f"-gpgpu_num_{kind}_units"
            # The memory pipeline is not divided among the schedulers.
            count = 0 if kind == "mem" else gpu.number(option)
            if after < needed and (count or kind not in ("dp", "int")):
                yield from _sub_core(gpu, option, count, _WIDTHS, (widths[before], widths[after]))
        for option, unit in specialized_units(gpu).items():
            if len(unit) > OUTPUT_WIDTH and unit[COUNT]:
                unit_widths = unit[INPUT_WIDTH], unit[OUTPUT_WIDTH]
                yield from _sub_core(gpu, option, unit[COUNT], option, unit_widths)


def _sub_core(
    gpu: GpuConfig, option: str, count: int, widths_option: str, widths: tuple[int, int]
) -> Iterator[str]:
    """Yield why the sub-core model cannot divide a kind of unit among the schedulers."""
    before, after = widths
    if before != gpu.number(SCHEDULER_COUNT):
        yield (
            f"{gpu.cite(widths_option)} has an ID_OC width of {before}, but the sub-core model "
            f"needs it to equal {gpu.cite(SCHEDULER_COUNT)}"
        )
    elif count > after:
        yield (
            f"{gpu.cite(option)} asks for {count} units, but the sub-core model allows no more "
            f"than their OC_EX width of {after}"
        )
