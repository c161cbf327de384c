"""Reading the options that the simulator prints at its start, and the GPU that they describe."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from tracefix.simulators.gpu_config import CORE_PIPELINE, GpuConfig
from tracefix.simulators.option_parser import Setting, known_options
from tracefix.trace.files import as_text
from tracefix.trace.patterns import lazy_pattern

# The option that names the kernel list. It is printed after all those of the GPU's core.
KERNEL_LIST = "-trace"
# Upstream's options and their descriptions take about 24 kB.
MAX_PREAMBLE_BYTES = 128 << 10

_LAST_OF_GPU = "-gpgpu_mem_address_mask"
_PLACE = "in the log"
_OPTION = lazy_pattern(
    rb"(?m)^(?:\x1b\[[0-9;]{0,20}m){0,4}(-[A-Za-z][\w:.]{0,200}) ([^\r\n\x1b]*)[^\n]*\n"
)
_INTEGER = lazy_pattern(r"-?[0-9]{1,20}")


@lru_cache(maxsize=32)
def options_in(preamble: bytes) -> Mapping[str, str]:
    """Return the options in the text before a run's first kernel, each with its value."""
    return {
        as_text(name): as_text(rest.partition(b" #")[0].strip())
        for name, rest in _OPTION.findall(preamble)
    }


def has_all_options(options: Mapping[str, str]) -> bool:
    """Return whether these are all of a run's options, and not an excerpt or a truncated list."""
    return CORE_PIPELINE in options and KERNEL_LIST in options


def has_options_of_gpu(options: Mapping[str, str]) -> bool:
    """Return whether these include the options of the cores and the memory.

    An abort at start-up loses the end of the list, which has none of those.
    """
    return CORE_PIPELINE in options and _LAST_OF_GPU in options


@lru_cache(maxsize=32)
def _settings(options: tuple[tuple[str, str], ...]) -> tuple[tuple[str, Setting], ...]:
    known = known_options()
    return tuple(
        (name, Setting(value, _PLACE))
        for name, value in options
        # Without the list's path, runs of one configuration have equal settings.
        if name in known and name != KERNEL_LIST
        if known[name].type == "text" or _INTEGER.fullmatch(value)
    )


def logged_gpu_config(options: Mapping[str, str], base: GpuConfig | None = None) -> GpuConfig:
    """Return the GPU that logged options describe. Those that the log lacks come from `base`."""
    settings = _settings(tuple(options.items()))
    if base is None:
        return GpuConfig("the log", settings, faults=(), has_trace_config=True)
    return replace(base, settings=tuple(dict(base.settings + settings).items()))
