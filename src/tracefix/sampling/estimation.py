"""Estimating a whole run's counters from a sample's, and judging each estimate.

Each estimate has a risk: the relative error that the sample's known differences from the full run
could cause, if none of them cancelled another.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from tracefix.results import Metric
from tracefix.sampling.joining import L1_ACCESSES, L1_MISSES, L2_ACCESSES, L2_MISSES, Simulated
from tracefix.simulators.caches import l2_bytes
from tracefix.simulators.runs import CYCLES, INSTRUCTIONS
from tracefix.trace.weights import CACHE_SIZES, Evidence

# This is half of the 10% that "reliable" promises. The rest is for what the risk leaves out.
MAX_RISK = 0.05
# Cache misses with a higher risk can be wrong many times over, so they are not given.
_MAX_RISK_SHOWN = 0.25
# What the cache model cannot follow.
UNKNOWN_WARMTH = "TMA transfers, scattered accesses, or loads of local memory that was not stored"
# The figures in the order of the report. A ratio has its numerator and denominator.
METRICS: dict[str, tuple[str, str] | None] = {
    CYCLES: None,
    INSTRUCTIONS: None,
    "gpu_ipc": (INSTRUCTIONS, CYCLES),
    L1_ACCESSES: None,
    L1_MISSES: None,
    "L1D_total_cache_miss_rate": (L1_MISSES, L1_ACCESSES),
    L2_ACCESSES: None,
    L2_MISSES: None,
    "L2_total_cache_miss_rate": (L2_MISSES, L2_ACCESSES),
}


class _Unmodelled(NamedTuple):
    """A value of an option with which launches affect each other in a way that is not modelled."""

    option: str
    value: str
    affects: tuple[str, ...]
    effect: str


_UNMODELLED = (
    _Unmodelled(
        "-gpgpu_concurrent_kernel_sm",
        "1",
        (CYCLES, L1_MISSES, L2_ACCESSES, L2_MISSES),
        "launches that were left out may overlap others",
    ),
    _Unmodelled(
        "-gpgpu_flush_l1_cache",
        "0",
        (CYCLES, L1_MISSES, L2_ACCESSES, L2_MISSES),
        "the L1 caches depend on launches that were left out",
    ),
    _Unmodelled(
        "-gpgpu_perfect_inst_const_cache",
        "0",
        (CYCLES, L2_ACCESSES, L2_MISSES),
        "the instruction caches depend on launches that were left out",
    ),
    _Unmodelled(
        "-gpgpu_flush_l2_cache",
        "1",
        (CYCLES, L2_MISSES),
        "the L2 cache keeps less than the sample was chosen for",
    ),
)


class _Figure(NamedTuple):
    # None if it is not given.
    value: float | None
    # Infinite if it is unknown.
    risk: float
    reason: str


def estimate_metrics(launches: list[Simulated], options: Mapping[str, str]) -> dict[str, Metric]:
    """Return the whole run's figures, by their names in the log. `options` are the simulator's."""
    figures: dict[str, _Figure] = {}
    for name, parts in METRICS.items():
        figure = _ratio(*parts, figures) if parts else _total(name, launches, options)
        would_mislead = name in (L1_MISSES, L2_MISSES) and figure.risk > _MAX_RISK_SHOWN
        figures[name] = figure._replace(value=None) if would_mislead else figure
    return {
        name: Metric(value, value is not None and risk <= MAX_RISK, reason)
        for name, (value, risk, reason) in figures.items()
    }


def _ratio(numerator: str, denominator: str, figures: dict[str, _Figure]) -> _Figure:
    above, below = figures[numerator], figures[denominator]
    if above.value is None or not below.value:
        part = numerator if above.value is None else denominator
        state = "0" if figures[part].value == 0 else "not estimated"
        return _Figure(None, math.inf, f"It needs {part}, which is {state}.")
    risk = above.risk + below.risk
    reason = f"It is {numerator} / {denominator}"
    if risk == math.inf:
        reason += ", whose error is unknown"
    elif risk:
        reason += f", whose known differences add up to {_percent(risk)}"
    return _Figure(above.value / below.value, risk, reason + ".")


def _total(name: str, launches: list[Simulated], options: Mapping[str, str]) -> _Figure:
    if name not in launches[0].counts:
        return _Figure(None, math.inf, "The log does not have this total after every kernel.")
    value = round(sum(launch.row.weight * launch.counts[name] for launch in launches))
    rows = [launch.row for launch in launches]
    if any(row.blocks_kept < row.blocks for row in rows):
        return _from_some_blocks(name, value)
    evidence = [row.evidence for row in rows if row.evidence]
    if not evidence and any(row.weight != 1 for row in rows):
        reason = "The kept launches may be colder than the others, or do other work. Use --sample."
        return _Figure(value, math.inf, reason)

    actual = sum(each.instructions for each in evidence)
    weighted = sum(launch.row.weight * launch.traced for launch in launches)
    error = (weighted - actual) / actual if actual else 0
    if not error and all(row.weight == 1 for row in rows):
        return _Figure(value, 0, "Every weight is 1, so this is the log's own total.")
    if name == INSTRUCTIONS:
        return _Figure(value, abs(error), f"The sample's error in instructions is {error:+z.2%}.")
    for option, setting, affects, effect in _UNMODELLED:
        if name in affects and options.get(option) == setting:
            return _Figure(value, math.inf, f"With {option} {setting}, {effect}.")
    if not (sizes := _nearest_sizes(l2_bytes(options))) and name in (CYCLES, L2_MISSES):
        reason = "The sample was not chosen for an L2 cache below 0.5 MiB or above 128 MiB."
        return _Figure(value, math.inf, reason)

    pairs = list(zip(launches, evidence, strict=True))
    mismatch, cause = max(_mismatch(name, pairs, size) for size in sizes or [0])
    risk = abs(error) + (mismatch / value if value else math.inf if mismatch else 0)
    share = f"{_percent(risk)} of it" if risk < 1 else "more than all of it"
    reason = f"The sample's known differences in {cause} amount to {share}."
    if name == CYCLES and risk > MAX_RISK:
        reason += " " + _main_cause(pairs, sizes)
    return _Figure(value, risk, reason)


def _nearest_sizes(cache_bytes: int | None) -> list[int]:
    """Return the indexes of the CACHE_SIZES around a size, or of all if it is unknown."""
    if cache_bytes is None:
        return list(range(len(CACHE_SIZES)))
    if not CACHE_SIZES[0] <= cache_bytes <= CACHE_SIZES[-1]:
        return []
    return [index for index, size in enumerate(CACHE_SIZES) if size / 2 < cache_bytes < size * 2]


def _mismatch(
    name: str, launches: list[tuple[Simulated, Evidence]], size: int
) -> tuple[float, str]:
    """Return by how much a total could be wrong at `CACHE_SIZES[size]`, and for what cause."""
    if name == CYCLES:
        cycles = sum(
            launch.row.weight
            * launch.counts[name]
            * (each.work_mismatch + each.cache_mismatch[size])
            for launch, each in launches
        )
        return cycles, "work and cache warmth"
    if name == L2_MISSES:
        # Misses that the cache model does not explain may or may not recur in other launches.
        unexplained = sum(
            max(launch.row.weight - 1, 0) * abs(launch.counts[name] - each.expected_misses[size])
            for launch, each in launches
        )
        return unexplained + sum(each.miss_mismatch[size] for _, each in launches), "cache warmth"
    return sum(each.access_mismatch for _, each in launches), "memory accesses"


def _main_cause(launches: list[tuple[Simulated, Evidence]], sizes: list[int]) -> str:
    """Return a sentence on what adds most to the risk of the cycles."""
    work = warmth = 0.0
    for launch, each in launches:
        cycles = launch.row.weight * launch.counts[CYCLES]
        work += cycles * each.work_mismatch
        warmth += cycles * max(each.cache_mismatch[size] for size in sizes)
    if work >= warmth:
        return "Launches differ in their work, or in which thread blocks and warps do it."
    return f"Launches run colder or warmer than in the full run, or have {UNKNOWN_WARMTH}."


def _from_some_blocks(name: str, value: float) -> _Figure:
    if name in (INSTRUCTIONS, L1_ACCESSES):
        reason = "select --blocks kept only the first thread blocks, which may not be typical."
        return _Figure(value, math.inf, reason)
    reason = "select --blocks kept a few thread blocks, which do not load the GPU as all would."
    return _Figure(None, math.inf, reason)


def _percent(risk: float) -> str:
    """Return a risk rounded up, so that a small one does not read as none."""
    return f"{math.ceil(risk * 1000) / 1000:.1%}"
