"""Finding `gpgpusim.config` and `trace.config`, and the GPU that their options describe."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tracefix.errors import TracefixError
from tracefix.simulators.misspellings import with_misspelling_named
from tracefix.simulators.option_parser import OptionFault, OptionParser, Setting, read_config_file
from tracefix.trace.header import Header
from tracefix.trace.patterns import lazy_pattern

MAX_SPECIALIZED_UNITS = 8
CORE_PIPELINE = "-gpgpu_shader_core_pipeline"
CONCURRENT_KERNELS = "-gpgpu_concurrent_kernel_sm"
SCHEDULER_COUNT = "-gpgpu_num_sched_per_core"
# This limit applies to each launch, and the simulator does not say when it has ended one.
BLOCKS_PER_LAUNCH = "-gpgpu_max_completed_cta"
# Any of these that is not 0 ends a run early.
RUN_LIMITS = ("-gpgpu_max_cycle", "-gpgpu_max_insn", "-gpgpu_max_cta", BLOCKS_PER_LAUNCH)
_TRACE_CONFIG = "trace.config"
# Every trace.config sets this, so a file that does needs no other.
_TRACE_CONFIG_OPTION = "-trace_opcode_latency_initiation_int"
_PIPELINE_OPTIONS = ("-gpgpu_pipeline_widths", "-ptx_opcode_latency_")
_LEADING_NUMBER = lazy_pattern(r" *([+-]?[0-9]{1,20})")
# The simulator's defaults, where they are not 0.
_DEFAULTS = {
    CORE_PIPELINE: "1024:32",
    "-gpgpu_enable_specialized_operand_collector": "1",
    "-gpgpu_max_concurrent_kernel": "32",
    "-gpgpu_n_clusters": "10",
    "-gpgpu_n_cores_per_cluster": "3",
    "-gpgpu_n_mem": "8",
    "-gpgpu_n_sub_partition_per_mchannel": "1",
    SCHEDULER_COUNT: "1",
    "-gpgpu_num_sfu_units": "1",
    "-gpgpu_num_sp_units": "1",
    "-gpgpu_operand_collector_num_units_mem": "2",
    "-gpgpu_operand_collector_num_units_sfu": "4",
    "-gpgpu_operand_collector_num_units_sp": "4",
    "-gpgpu_operand_collector_num_units_tensor_core": "4",
    "-gpgpu_pipeline_widths": "1,1,1,1,1,1,1,1,1,1,1,1,1",
    "-gpgpu_shader_cta": "32",
    "-gpgpu_shader_registers": "8192",
    "-gpgpu_shmem_size": "16384",
    "-ptx_opcode_latency_dp": "8,8,8,8,335",
    "-ptx_opcode_latency_fp": "1,1,1,1,30",
    "-ptx_opcode_latency_int": "1,1,19,25,145,32",
    "-ptx_opcode_latency_sfu": "8",
    **{f"-trace_opcode_latency_initiation_{kind}": "4,1" for kind in ("int", "sp", "dp", "sfu")},
    **{
        f"-trace_opcode_latency_initiation_spec_op_{unit}": "4,4"
        for unit in range(1, MAX_SPECIALIZED_UNITS + 1)
    },
}


@dataclass(frozen=True)
class GpuConfig:
    """The options of a simulation, with the simulator's defaults for those that are not set."""

    # The name of the first file.
    file: str
    # The last setting of each of upstream's options that the files have.
    settings: tuple[tuple[str, Setting], ...]
    faults: tuple[OptionFault, ...]
    # Whether the options of a trace.config are among the settings.
    has_trace_config: bool

    @cached_property
    def _by_option(self) -> dict[str, Setting]:
        return dict(self.settings)

    def sets(self, option: str) -> bool:
        """Return whether any of the files sets an option."""
        return option in self._by_option

    def text(self, option: str) -> str:
        """Return an option's value."""
        return self._by_option[option].value if self.sets(option) else _DEFAULTS.get(option, "0")

    def number(self, option: str) -> int:
        """Return the value of an option that is an integer or a flag."""
        return int(self.text(option))

    def numbers(self, option: str, separator: str = ",") -> list[int]:
        """Return the numbers that a value starts with, as far as `sscanf` would read them."""
        numbers = []
        for field in self.text(option).split(separator):
            match = _LEADING_NUMBER.match(field)
            if match:
                numbers.append(int(match[1]) % 2**32)
            if not match or match.end() < len(field):
                break
        return numbers

    def cite(self, option: str) -> str:
        """Return an option for a message, with its value and the place that sets it."""
        place = self._by_option[option].place if self.sets(option) else "the default"
        return f"{option} {self.text(option)[:60]} ({place})"

    @cached_property
    def is_readable(self) -> bool:
        """Whether the values were read as they were meant, so that they can be checked."""
        is_rejected = any(fault.kind in ("rejected", "unclosed-quote") for fault in self.faults)
        return not is_rejected and len(self.numbers(CORE_PIPELINE, ":")) >= 2

    @cached_property
    def is_excerpt(self) -> bool:
        """Whether the files leave out the pipelines, whose defaults run no trace at all."""
        return not any(option.startswith(_PIPELINE_OPTIONS) for option in self._by_option)

    @cached_property
    def threads(self) -> int:
        """The number of threads that an SM holds. The configuration must be readable."""
        return self.numbers(CORE_PIPELINE, ":")[0]

    @property
    def sms(self) -> int:
        """The number of SMs."""
        return self.number("-gpgpu_n_clusters") * self.number("-gpgpu_n_cores_per_cluster")

    @property
    def concurrent_kernels(self) -> bool:
        """Whether the simulator reads several kernels ahead and runs them together."""
        return bool(self.number(CONCURRENT_KERNELS))

    @property
    def kernel_window(self) -> int:
        """How many kernels the simulator reads ahead if it runs them together."""
        return self.number("-gpgpu_max_concurrent_kernel")

    def resident_blocks(self, header: Header) -> int:
        """Return how many of a kernel's thread blocks one SM runs at a time. 0 if none fits."""
        needed_and_available = (
            (header.warps_per_block * 32, self.threads),
            (registers_per_block(header), self.number("-gpgpu_shader_registers")),
            (shared_memory_per_block(header), self.number("-gpgpu_shmem_size")),
        )
        return min(
            *(available // needed for needed, available in needed_and_available if needed),
            self.number("-gpgpu_shader_cta"),
            # A small grid is spread over all SMs.
            -(-header.blocks // max(self.sms, 1)),
        )


def registers_per_block(header: Header) -> int:
    """Return the registers that a thread block gets: for full warps, and four at a time."""
    return header.warps_per_block * 32 * ((max(header.nregs, 0) + 3) & ~3)


def shared_memory_per_block(header: Header) -> int:
    """Return the bytes of shared memory that a thread block gets."""
    return header.shmem % 2**32


def read_gpu_config(paths: Sequence[Path], fork_options: Collection[str] = ()) -> GpuConfig:
    """Read the configuration files that the user named, in order.

    A folder stands for its `gpgpusim.config`. If the files lack the options of a `trace.config`,
    the one that belongs to a file is read directly after it. `fork_options` are passed over.
    """
    named = [path / "gpgpusim.config" if os.path.isdir(path) else path for path in paths]
    files = [(str(path), read_config_file(path)) for path in named]
    gpu = parse_gpu_config(files, fork_options)
    if gpu.sets(_TRACE_CONFIG_OPTION) or any(path.name == _TRACE_CONFIG for path in named):
        return gpu
    for position, path in enumerate(named, 1):
        if found := next(filter(os.path.exists, _trace_config_candidates(path)), None):
            files.insert(position, (str(found), read_config_file(found)))
            return parse_gpu_config(files, fork_options)
    return gpu


def _trace_config_candidates(path: Path) -> Iterator[Path]:
    """Yield the places where the `trace.config` of a `gpgpusim.config` may be."""
    yield path.with_name(_TRACE_CONFIG)
    for spelling in (os.path.abspath(path), os.path.realpath(path)):
        folder = Path(spelling).parent
        yield folder / _TRACE_CONFIG
        # Upstream pairs gpgpu-sim/configs/tested-cfgs/GPU with configs/tested-cfgs/GPU.
        if len(folder.parents) > 3 and folder.parents[1].name == "configs":
            yield folder.parents[3].joinpath(*folder.parts[-3:], _TRACE_CONFIG)


def parse_gpu_config(
    files: Iterable[tuple[str, bytes]], fork_options: Collection[str] = ()
) -> GpuConfig:
    """Parse configuration files, given as names and contents. A later option wins."""
    parser, names = OptionParser(fork_options), []
    for name, data in files:
        parser.parse(name, data)
        names.append(name)
    settings = parser.settings
    faults = tuple(
        with_misspelling_named(fault, settings) if fault.kind == "unknown" else fault
        for fault in parser.faults
    )
    if CORE_PIPELINE not in settings:
        # A fault may be why the option was not seen, but only in a file that mentions options.
        related = (fault for fault in faults if settings or "gpgpu" in fault.word)
        first = next((fault for fault in related if fault.kind != "misread"), None)
        raise TracefixError(
            f"{names[0]}: not a gpgpusim.config: it has no {CORE_PIPELINE}"
            + (f". At {first.place}, {first.message}" if first else "")
        )
    has_trace_config = (
        _TRACE_CONFIG_OPTION in settings
        or "-specialized_unit_1" in settings
        or any(os.path.basename(name) == _TRACE_CONFIG for name in names)
    )
    return GpuConfig(names[0], tuple(settings.items()), faults, has_trace_config)
