"""What `bad-config` looks for. It is loaded only if there is a GPU configuration."""

from collections.abc import Iterator
from itertools import islice

from tracefix.findings import Severity
from tracefix.rules.base import Problem
from tracefix.simulators.concurrent_kernels import drops_kernels, waits_for_ever
from tracefix.simulators.core_values import (
    SCHEDULER,
    SCHEDULER_NAMES,
    has_unknown_scheduler,
    stalling_values,
)
from tracefix.simulators.execution_units import Unit, fewest_units, unit_for
from tracefix.simulators.gpu_config import (
    CONCURRENT_KERNELS,
    RUN_LIMITS,
    SCHEDULER_COUNT,
    GpuConfig,
    shared_memory_per_block,
)
from tracefix.simulators.invalid_values import (
    invalid_values,
    shared_memory_options,
    unsized_pipelines,
)
from tracefix.simulators.opcodes import HALF_PRECISION
from tracefix.simulators.option_parser import known_options
from tracefix.simulators.releases import Fork, before
from tracefix.simulators.target import Target
from tracefix.trace.folder import Folder
from tracefix.trace.header import Header
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.reader import read_kernel_start
from tracefix.trace.summaries import Place

_MAX_LATENCY = 511
_MAX_RESIDENT_BLOCKS = 32
_INDEXING, _BITWISE, _IPOLY = "-gpgpu_memory_partition_indexing", 1, 2
# Upstream names a scheme 3 too, but has no code for it here.
_INDEXING_SCHEMES = (0, _BITWISE, _IPOLY, 4, 5)
_IPOLY_SIZES = (16, 32, 64)


class ConfigChecks:
    """Finds the problems of one configuration, alone and with the traces that it would run."""

    def __init__(self, gpu: GpuConfig, target: Target) -> None:
        self._gpu, self._target = gpu, target

    def of_options(self) -> Iterator[Problem]:
        """Yield the problems that do not depend on any trace."""
        gpu = self._gpu
        yield from _unchecked_parts(gpu)
        is_fork = self._target.fork != Fork()
        yield from _option_problems(gpu, is_fork)
        for message in invalid_values(gpu):
            yield _error(message, "invalid-value", subject=message.split()[0])
        if gpu.is_readable:
            yield from _partition_problems(gpu)
            for message in stalling_values(gpu):
                yield _error(message, "no-progress", subject=message.split()[0])
            if has_unknown_scheduler(gpu):
                yield _unknown_scheduler(gpu, is_fork)
            for message in unsized_pipelines(gpu):
                yield _error(message, "pipeline-depth", subject=message.split()[0])
            for option in filter(gpu.number, RUN_LIMITS):
                message = (
                    f"{gpu.cite(option)} ends the run at that limit, with exit status 0: "
                    "set it to 0 to simulate everything"
                )
                yield Problem(message, severity="warning", subject=option)

    def of_list(self, listing: KernelList, folder: Folder) -> Iterator[Problem]:
        """Yield why some kernels of a list would never run."""
        if self._gpu.is_readable:
            yield from _concurrency_problems(self._gpu, listing, folder)

    def of_opcode(self, base: str, binary_version: int) -> Iterator[Problem]:
        """Yield the problems of the execution unit that runs a base opcode."""
        if self._gpu.is_readable:
            unit = self._unit(base, binary_version)
            if unit and unit.instances:
                yield from _latency_problems(base, unit, self._gpu)

    def of_kernel(self, kernel: Kernel) -> Iterator[Problem]:
        """Yield the problems that arise when a kernel's thread blocks fill an SM."""
        gpu = self._gpu
        if not gpu.is_readable:
            return
        blocks = gpu.resident_blocks(kernel.header)
        yield from _occupancy_problems(kernel.header, blocks, gpu)
        if gpu.number("-gpgpu_sub_core_model") and fewest_units(gpu) < gpu.number(SCHEDULER_COUNT):
            yield from self._scheduler_problems(kernel, max(blocks, 1))

    def _unit(self, base: str, binary_version: int) -> Unit | None:
        tables = self._target.all_releases[-1].binary_versions
        return unit_for(base, binary_version, tables, self._gpu)

    def _scheduler_problems(self, kernel: Kernel, blocks: int) -> Iterator[Problem]:
        """Yield the opcodes for which the sub-core model leaves some scheduler without a unit."""
        gpu, header = self._gpu, kernel.header
        schedulers = gpu.number(SCHEDULER_COUNT)
        busy_schedulers = min(schedulers, blocks * header.warps_per_block)
        places = {shape.base: use.place for shape, use in reversed(kernel.shapes())}
        for base, place in places.items():
            unit = self._unit(base, header.binary_version)
            if not (unit and unit.instances and unit.instances < busy_schedulers):
                continue
            # The warps of an SM go to its schedulers in turn, and only the first few have a unit.
            is_certain = any(
                (block * header.warps_per_block + warp) % schedulers >= unit.instances
                for warp in _warps_using(base, kernel)
                for block in range(min(blocks, schedulers))
            )
            verb = "deadlocks" if is_certain else "may deadlock"
            message = (
                f"{base} {verb} in the sub-core model, because {gpu.cite(unit.option)} gives "
                f"fewer {unit.name} units than the {schedulers} schedulers: give each of them one"
            )
            if is_certain:
                yield _error(message, "scheduler-without-unit", place, base)
            else:
                yield Problem(message, place, severity="warning", subject=base)


def _error(message: str, cause: str, at: Place | None = None, subject: str = "") -> Problem:
    return Problem(message, at or Place(), severity="error", cause=cause, subject=subject)


def _unchecked_parts(gpu: GpuConfig) -> Iterator[Problem]:
    """Yield what the files say too little about, so that no report passes over it in silence."""
    if not gpu.has_trace_config:
        message = (
            f"no trace.config was found for {gpu.file}, so execution units were not checked: "
            "name it with a second --gpu-config"
        )
        yield Problem(message, severity="warning", subject="unchecked execution units")
    elif gpu.is_excerpt:
        message = (
            f"{gpu.file} sets neither -gpgpu_pipeline_widths nor a -ptx_opcode_latency option, so "
            "the pipelines of the execution units were not checked: name the complete file"
        )
        yield Problem(message, severity="warning", subject="unchecked pipelines")


def _option_problems(gpu: GpuConfig, is_fork: bool) -> Iterator[Problem]:
    """Yield the text that the option parser of some release rejects or misreads."""
    for fault in gpu.faults:
        message = f"{fault.place}: {fault.message}"
        if fault.kind == "rejected":
            yield _error(message, "rejected-option")
        elif fault.kind == "unclosed-quote":
            yield _error(message, "unclosed-quote")
        elif fault.kind == "unknown":
            message += (
                ", so the simulator stops there. If your fork adds it, list it in tracefix.yaml, "
                "under `fork` and `options`"
            )
            if is_fork:
                yield Problem(message, severity="warning", subject=fault.word[:60])
            else:
                yield _error(message, "rejected-option", subject=fault.word[:60])
        else:
            yield Problem(message, severity="warning", subject=fault.word)
    for option, setting in gpu.settings:
        first = known_options()[option].since
        if before(first):
            yield Problem(
                f"{setting.place}: no release before {first} has the option {option}",
                severity="note",
                cause="newer-option",
                releases=before(first),
            )


def _unknown_scheduler(gpu: GpuConfig, is_fork: bool) -> Problem:
    """Return the problem of a warp scheduler that no release has, but a fork may."""
    message = f"{gpu.cite(SCHEDULER)} is none of upstream's: {', '.join(SCHEDULER_NAMES)}"
    if is_fork:
        return Problem(message, severity="warning", subject=SCHEDULER)
    message += ". If your fork adds it, describe the fork in tracefix.yaml, under `fork`"
    return _error(message, "unknown-scheduler", subject=SCHEDULER)


def _partition_problems(gpu: GpuConfig) -> Iterator[Problem]:
    """Yield why the simulator has no hash function for the memory partitions."""
    scheme, channels = gpu.number(_INDEXING), gpu.number("-gpgpu_n_mem")
    rounded_up = 1 << (channels - 1).bit_length()
    partitions = rounded_up * gpu.number("-gpgpu_n_sub_partition_per_mchannel")
    if scheme not in _INDEXING_SCHEMES:
        message = f"{gpu.cite(_INDEXING)} is not an indexing scheme: set it to 0, 1, 2 or 4"
        yield _error(message, "partition-scheme", subject=_INDEXING)
    elif scheme == _BITWISE and channels != rounded_up:
        message = (
            f"{gpu.cite(_INDEXING)} needs {gpu.cite('-gpgpu_n_mem')} to be a power of two: "
            "change either option"
        )
        yield _error(message, "channel-count", subject=_INDEXING)
    elif scheme == _IPOLY and partitions not in _IPOLY_SIZES:
        message = (
            f"{gpu.cite(_INDEXING)} hashes over 16, 32 or 64 sub-partitions, but "
            f"{gpu.cite('-gpgpu_n_mem')} rounds up to {partitions:,} of them: change either option"
        )
        yield _error(message, "partition-count", subject=_INDEXING)


def _concurrency_problems(gpu: GpuConfig, listing: KernelList, folder: Folder) -> Iterator[Problem]:
    """Yield the ways in which the list's kernels would never run, from their headers alone."""
    if not gpu.concurrent_kernels:
        return
    window = gpu.kernel_window
    streams = [_stream_of(entry.name, folder) for entry in listing.kernels]
    dropped, waiting = drops_kernels(streams, window), waits_for_ever(streams, window)
    queued = "some kernels that wait for an earlier one of their stream"
    outcomes: tuple[tuple[bool, str, Severity, str], ...] = (
        (dropped == "certain", "dropped-kernels", "error", f"{queued} are dropped unsimulated"),
        (dropped == "possible", "maybe-dropped-kernels", "warning", f"{queued} may be dropped"),
        (waiting == "certain", "waiting-kernel", "warning", f"{queued} are never launched"),
        (waiting == "possible", "maybe-waiting-kernel", "warning", "the run may never end"),
    )
    for applies, cause, severity, outcome in outcomes:
        if applies:
            message = f"with {gpu.cite(CONCURRENT_KERNELS)}, {outcome}: set the option to 0"
            yield Problem(message, severity=severity, cause=cause, subject=CONCURRENT_KERNELS)


def _stream_of(name: str, folder: Folder) -> int | None:
    """Return a kernel's CUDA stream, or None if its header has none or cannot be read."""
    file = read_kernel_start(folder.path_of(name)) if folder.has(name) else None
    return file.header.stream if file else None


def _latency_problems(base: str, unit: Unit, gpu: GpuConfig) -> Iterator[Problem]:
    """Yield a latency and an initiation interval that the opcode's pipeline cannot hold."""
    if unit.latency_option is None:
        return
    numbers, start = (
        gpu.numbers(unit.latency_option),
        f"{base} uses {gpu.cite(unit.latency_option)}",
    )
    if len(numbers) < 2:
        message = f"{start}, which is not a latency and an initiation interval: write it like 4,2"
        yield _error(message, "no-interval", subject=base)
        return
    latency, interval = numbers[:2]
    if base in HALF_PRECISION:
        interval = max(interval // 2, 1)
    # An instruction enters the pipeline at the stage `latency - interval`.
    if latency > _MAX_LATENCY:
        message = f"{start}, whose latency is too long: lower it to {_MAX_LATENCY} or less"
        yield _error(message, "long-latency", subject=base)
    elif interval > latency:
        message = f"{start}, whose initiation interval is above its latency: raise the latency"
        yield _error(message, "pipeline-stage", subject=base)
    elif unit.depth is not None and latency - interval >= unit.depth:
        message = (
            f"{start}, whose latency needs a pipeline of {latency - interval + 1} stages, but "
            f"the {unit.name} unit has {unit.depth}: raise that in {gpu.cite(unit.depth_option)}"
        )
        yield _error(message, "pipeline-stage", subject=base)


def _occupancy_problems(header: Header, blocks: int, gpu: GpuConfig) -> Iterator[Problem]:
    """Yield the options that fail when an SM holds this many of a kernel's thread blocks."""
    if blocks > _MAX_RESIDENT_BLOCKS:
        message = (
            f"{gpu.cite('-gpgpu_shader_cta')} puts {blocks} thread blocks on an SM: "
            f"lower it to {_MAX_RESIDENT_BLOCKS}"
        )
        yield _error(message, "resident-blocks", Place(header.line_of("grid dim")))
    sizes = shared_memory_options(gpu)
    if not (blocks and sizes and gpu.number("-gpgpu_adaptive_cache_config")):
        return
    needed, unified = blocks * shared_memory_per_block(header), "-gpgpu_unified_l1d_size"
    size = next((size for size in sizes if size * 1024 >= needed), None)
    if size is None:
        message = (
            f"the thread blocks on one SM need {needed:,} bytes of shared memory, above the last "
            f"size in {gpu.cite('-gpgpu_shmem_option')}: add a larger one"
        )
        yield _error(message, "shared-memory-option", Place(header.line_of("shmem")))
    elif not gpu.is_excerpt and size >= gpu.number(unified):
        message = (
            f"the kernel gets {size} KiB of shared memory from -gpgpu_shmem_option, which leaves "
            f"no L1 cache in {gpu.cite(unified)}: raise that"
        )
        yield _error(message, "no-l1-cache", Place(header.line_of("shmem")))


def _warps_using(base: str, kernel: Kernel) -> Iterator[int]:
    """Yield the numbers of the warps in the first thread block that have a base opcode."""
    for number, warp in enumerate(islice(kernel.warps(), kernel.header.warps_per_block)):
        lines = kernel.instructions(warp, base.encode())
        if any(line.is_valid and line.base == base for line in lines):
            yield number
