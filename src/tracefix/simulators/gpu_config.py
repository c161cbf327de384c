"""Reading `gpgpusim.config` and `trace.config`: the options that decide whether a kernel fits."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracefix.errors import TracefixError
from tracefix.trace import limits
from tracefix.trace.files import as_text, read_small

_MAX_UNITS = 8
# The simulator's defaults.
_DEFAULTS = {
    "-gpgpu_shader_core_pipeline": "1024:32",
    "-gpgpu_shader_registers": "8192",
    "-gpgpu_shmem_size": "16384",
    "-gpgpu_ignore_resources_limitation": "0",
    "-gpgpu_concurrent_kernel_sm": "0",
    "-trace_opcode_latency_initiation_sp": "4,1",
} | {f"-specialized_unit_{unit}": "0,0" for unit in range(1, _MAX_UNITS + 1)}
_NUMBERS = re.compile(r"(\d{1,10})(?:[,:](\d{1,10})(?:,.*)?)?")


@dataclass(frozen=True)
class GpuConfig:
    """The resources of one SM, and the settings on which some kernels fail."""

    threads: int
    registers: int
    shared_memory: int
    ignores_resources: bool
    concurrent_kernels: bool
    single_precision_interval: int
    # How many of each specialised unit, from the first on. None without a trace.config.
    units: tuple[int, ...] | None


def read_gpu_config(paths: Sequence[Path]) -> GpuConfig:
    """Read the configuration files that the user named.

    A folder stands for its `gpgpusim.config`. A single file is read together with the
    `trace.config` beside it.
    """
    files = [path / "gpgpusim.config" if os.path.isdir(path) else path for path in paths]
    beside = files[0].with_name("trace.config")
    if len(files) == 1 and os.path.exists(beside):
        files.append(beside)
    try:
        texts = [(str(file), read_small(file, limits.SETTINGS_BYTES)) for file in files]
    except OSError as error:
        raise TracefixError(f"{error.filename}: {error.strerror}") from error
    return parse_gpu_config(texts)


def parse_gpu_config(files: Sequence[tuple[str, bytes]]) -> GpuConfig:
    """Parse configuration files, given as names and contents. A later option wins."""
    given = {
        option: (value, f"{name}:{line}")
        for name, data in files
        for line, option, value in _options(name, data)
    }
    if "-gpgpu_shader_core_pipeline" not in given:
        raise TracefixError(
            f"{files[0][0]}: not a gpgpusim.config: it has no -gpgpu_shader_core_pipeline"
        )

    def numbers(option: str) -> tuple[int, int]:
        value, place = given.get(option, (_DEFAULTS[option], ""))
        match = _NUMBERS.fullmatch(value)
        if not match or (not match[2] and "," in _DEFAULTS[option]):
            raise TracefixError(
                f"{place}: {option} is '{value[:40]}', not like '{_DEFAULTS[option]}'"
            )
        return int(match[1]), int(match[2] or 0)

    units = []
    for unit in range(1, _MAX_UNITS + 1):
        enabled, count = numbers(f"-specialized_unit_{unit}")
        if not enabled:
            break  # The simulator ignores the units after the first disabled one.
        units.append(count)
    has_trace_config = any(option.startswith(("-trace_opcode", "-specialized")) for option in given)
    return GpuConfig(
        threads=numbers("-gpgpu_shader_core_pipeline")[0],
        registers=numbers("-gpgpu_shader_registers")[0],
        shared_memory=numbers("-gpgpu_shmem_size")[0],
        ignores_resources=bool(numbers("-gpgpu_ignore_resources_limitation")[0]),
        concurrent_kernels=bool(numbers("-gpgpu_concurrent_kernel_sm")[0]),
        single_precision_interval=numbers("-trace_opcode_latency_initiation_sp")[1],
        units=tuple(units) if has_trace_config else None,
    )


def _options(name: str, data: bytes) -> Iterator[tuple[int, str, str]]:
    """Yield the line, name and value of each option. A value may be on the next line."""
    if b"\0" in data:
        raise TracefixError(f"{name}: not a configuration: it is UTF-16 or binary")
    option = ""
    for number, line in enumerate(as_text(data).removeprefix("\ufeff").splitlines(), 1):
        for word in line.partition("#")[0].split():
            if option:
                yield number, option, word.strip('"')
            option = word if not option and word[0] == "-" and word[1:2].isalpha() else ""
            if option.lower() in _DEFAULTS and option not in _DEFAULTS:
                raise TracefixError(
                    f"{name}:{number}: the simulator knows {option.lower()}, not {option}"
                )
