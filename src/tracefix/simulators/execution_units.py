"""The execution units of an SM, and the unit and latency option that serve each opcode."""

from collections.abc import Mapping
from typing import NamedTuple

from tracefix.simulators.gpu_config import MAX_SPECIALIZED_UNITS, GpuConfig
from tracefix.simulators.opcodes import opcode

# An architecture that the release lacks is assumed to use the units of this one.
_NEAREST_VERSION = 86
_SPECIALIZED_NAMES = {1: "branch", 2: "texture", 3: "tensor", 4: "uniform datapath", 5: "GMMA"}
# A GMMA's latency follows from its shape, and not from an option.
_GMMA_UNIT = 5
_LATENCY_OPTION = "-trace_opcode_latency_initiation_"
# What each number of a `-specialized_unit_N` means.
ENABLED, COUNT, DEPTH, INPUT_WIDTH, OUTPUT_WIDTH = range(5)
# The simulator sizes each ordinary pipeline by the largest of these numbers of the PTX options.
DEPTH_SOURCES = {
    "int": (("-ptx_opcode_latency_int", 1), ("-ptx_opcode_latency_int", 5)),
    "sp": (("-ptx_opcode_latency_fp", 1),),
    "dp": (("-ptx_opcode_latency_dp", 1),),
    "sfu": (("-ptx_opcode_latency_sfu", 0), ("-ptx_opcode_latency_dp", 4)),
}
# The unit that stands in for one of which an SM has none.
_FALLBACKS = {"int": "sp", "dp": "sfu"}


class Unit(NamedTuple):
    """One kind of execution unit, as it serves an opcode."""

    # For a message, such as "tensor".
    name: str
    # The option that says how many an SM has.
    option: str
    # How many. None for a specialised unit that is not enabled.
    instances: int | None
    # The option with the opcode's latency and initiation interval, if they come from a known one.
    latency_option: str | None = None
    # The number of pipeline stages, if it is known, and the option that decides it.
    depth: int | None = None
    depth_option: str = ""


def unit_for(
    base: str, binary_version: int, tables: Mapping[int, int], gpu: GpuConfig
) -> Unit | None:
    """Return the unit that executes a base opcode, given a release's `binary_versions`.

    The result is None for a memory opcode, an unknown one, or one whose unit only the missing
    trace.config would describe.
    """
    entry = opcode(base)
    version = tables.get(binary_version, min(binary_version, _NEAREST_VERSION))
    kind = entry.units.get(version) if entry else None
    if kind is None:
        return None
    if kind.isdigit():
        return _specialized_unit(int(kind), gpu) if gpu.has_trace_config else None
    if kind == "control":
        return _ordinary_unit("int", gpu)._replace(latency_option=None)
    return _ordinary_unit(kind, gpu)


def specialized_units(gpu: GpuConfig) -> dict[str, list[int]]:
    """Return the numbers of each enabled specialised unit, by its option."""
    units = {}
    for number in range(1, MAX_SPECIALIZED_UNITS + 1):
        option = f"-specialized_unit_{number}"
        fields = gpu.numbers(option)
        if not fields or not fields[ENABLED]:
            break  # The simulator ignores the units after the first disabled one.
        units[option] = fields
    return units


def fewest_units(gpu: GpuConfig) -> int:
    """Return the smallest number of units of any kind that an SM has at all."""
    ordinary = (gpu.number(f"-gpgpu_num_{kind}_units") for kind in DEPTH_SOURCES)
    special = (unit[COUNT] for unit in specialized_units(gpu).values() if len(unit) > COUNT)
    return min(filter(None, (*ordinary, *special)), default=0)


def _specialized_unit(number: int, gpu: GpuConfig) -> Unit | None:
    name, option = _SPECIALIZED_NAMES[number], f"-specialized_unit_{number}"
    fields = specialized_units(gpu).get(option)
    if fields is None:
        return Unit(name, option, None)
    if len(fields) <= DEPTH:
        return None
    latency_option = None if number == _GMMA_UNIT else f"{_LATENCY_OPTION}spec_op_{number}"
    return Unit(name, option, fields[COUNT], latency_option, fields[DEPTH], option)


def _ordinary_unit(kind: str, gpu: GpuConfig) -> Unit:
    latency_option = _LATENCY_OPTION + kind
    if not gpu.number(f"-gpgpu_num_{kind}_units"):
        kind = _FALLBACKS.get(kind, kind)
    option = f"-gpgpu_num_{kind}_units"
    is_latency_known = gpu.has_trace_config or gpu.sets(latency_option)
    return Unit(
        kind.upper(),
        option,
        gpu.number(option),
        latency_option if is_latency_known else None,
        *_depth(kind, gpu),
    )


def _depth(kind: str, gpu: GpuConfig) -> tuple[int | None, str]:
    """Return the depth of an ordinary pipeline, and the option that decides it."""
    if gpu.is_excerpt:
        return None, ""
    depths = [
        (numbers[index], option)
        for option, index in DEPTH_SOURCES[kind]
        if index < len(numbers := gpu.numbers(option))
    ]
    return max(depths) if depths else (None, "")
