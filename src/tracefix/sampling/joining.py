"""Joining a simulator's log with the sample that it ran, and refusing any other log."""

import math
import os
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tracefix.display import plural
from tracefix.errors import TracefixError
from tracefix.parallel.runner import Runner
from tracefix.sampling.work import measure_kernels
from tracefix.simulators.instruction_counts import ExpectedCount, expected_count
from tracefix.simulators.runs import (
    CYCLES,
    INSTRUCTIONS,
    TOTAL_CYCLES,
    TOTAL_INSTRUCTIONS,
    Launch,
    Run,
)
from tracefix.trace import names
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.weights import WEIGHTS, Weight, read_weights, weights_by_launch

L1_ACCESSES, L1_MISSES = "L1D_total_cache_accesses", "L1D_total_cache_misses"
L2_ACCESSES, L2_MISSES = "L2_total_cache_accesses", "L2_total_cache_misses"
# The log has these as totals since the start of the run.
CACHE_COUNTERS = (L1_ACCESSES, L1_MISSES, L2_ACCESSES, L2_MISSES)
# The running total from which each of a launch's own counts can be worked out.
_TOTALS = {CYCLES: TOTAL_CYCLES, INSTRUCTIONS: TOTAL_INSTRUCTIONS}
_TOTALS |= {name: name for name in CACHE_COUNTERS}
# What `join` needs `read_runs` to collect.
COUNTERS = (CYCLES, *_TOTALS.values())


class Simulated(NamedTuple):
    """One launch of a sample, with its results."""

    row: Weight
    # The thread instructions in its trace.
    traced: int
    # Its own counts. A counter that the log lacks for any launch is absent from all.
    counts: dict[str, float]


class _Traced(NamedTuple):
    name: str
    instructions: ExpectedCount


def _identify(kernel: Kernel) -> _Traced:
    return _Traced(kernel.header.name, expected_count(kernel.body))


def join(run: Run, folder: Folder, runner: Runner) -> list[Simulated]:
    """Return each launch of the sample. Raise unless the run simulated exactly these, in full."""
    listed = [entry.name for listing in folder.lists for entry in listing.kernels]
    rows = _weights(folder, listed)
    _require_same_list(run, listed, folder)
    _require_complete(run, listed)
    own_counts = _own_counts(run.launches)
    traced = measure_kernels(folder, listed, _identify, runner)
    for launch, counts, file in zip(run.launches, own_counts, listed, strict=True):
        _require_same_kernel(launch, counts[INSTRUCTIONS], traced[file], folder.path / file)
    return [
        Simulated(row, traced[row.file].instructions.traced, counts)
        for row, counts in zip(rows, own_counts, strict=True)
    ]


def _weights(folder: Folder, listed: list[str]) -> list[Weight]:
    rows = read_weights(folder)
    if rows is None:
        raise TracefixError(
            f"{folder.path} has no {WEIGHTS}. Name the folder that tracefix select --sample wrote"
        )
    if len(rows) > len(listed) or not listed:
        raise TracefixError(
            f"{folder.path / WEIGHTS} has {plural(len(rows), 'row')}, but the kernel list has "
            f"{plural(len(listed), 'launch')}. Restore both, or run select again"
        )
    return weights_by_launch(folder, rows, listed)


def _require_same_list(run: Run, listed: list[str], folder: Folder) -> None:
    for number, (launch, file) in enumerate(zip(run.launches, listed, strict=False), 1):
        if launch.uid != number:
            raise TracefixError("the log is incomplete: its start is missing. Give the whole log")
        if launch.file and names.stem(launch.file) != names.stem(os.path.basename(file)):
            raise _other_sample(
                f"its launch {number:,} is {launch.file}, but that of {folder.path} is {file}"
            )
    has_ended_early = run.ending == "exit" and len(run.launches) < len(listed)
    if has_ended_early or len(run.launches) > len(listed):
        raise _other_sample(
            f"it has {plural(len(run.launches), 'launch')}, but {folder.path} has {len(listed):,}"
        )


def _require_complete(run: Run, listed: list[str]) -> None:
    if any(launch.is_concurrent for launch in run.launches):
        raise TracefixError(
            "kernels ran concurrently, so the log has no counters for single launches. "
            "Simulate the sample with -gpgpu_concurrent_kernel_sm 0"
        )
    finished = sum(bool(launch.counters) for launch in run.in_state("finished"))
    if finished < len(listed) or run.ending != "exit":
        ending = "" if run.ending == "exit" else ", and the simulator did not reach its normal end"
        raise TracefixError(
            f"the log is incomplete: it has the results of {finished:,} of "
            f"{plural(len(listed), 'launch')}{ending}. tracefix diagnose can say why"
        )


def _require_same_kernel(launch: Launch, simulated: float, traced: _Traced, path: Path) -> None:
    logged = launch.file or f"launch {launch.uid:,}"
    if launch.name not in (None, traced.name):
        raise _other_sample(f"its {logged} is another kernel than {path}")
    if not traced.instructions.agrees_with(simulated):
        raise _other_sample(
            f"its {logged} ran {simulated:,} thread instructions, but {path} has "
            f"{traced.instructions.traced:,}"
        )


def _other_sample(evidence: str) -> TracefixError:
    return TracefixError(
        f"the log is not from this sample: {evidence}. Name the folder that was simulated"
    )


def _own_counts(launches: list[Launch]) -> list[dict[str, float]]:
    """Return each launch's own counts. Raise unless all have their cycles and instructions."""
    columns = {}
    for name, total in _TOTALS.items():
        totals = [0, *(launch.counters.get(total, math.nan) for launch in launches)]
        values = [after - before for before, after in pairwise(totals)]
        if name != total:
            printed = zip(launches, values, strict=True)
            values = [launch.counters.get(name, value) for launch, value in printed]
        invalid = [uid for uid, value in enumerate(values, 1) if not 0 <= value < math.inf]
        if not invalid:
            columns[name] = values
        elif name not in CACHE_COUNTERS:
            raise TracefixError(
                f"the log is incomplete: it has no valid {name} for launch {invalid[0]:,}. "
                "Give the simulator's whole standard output"
            )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
