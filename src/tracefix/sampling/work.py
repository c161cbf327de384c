"""Measuring the work of each launch, and how much two launches differ in it."""

import math
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from tracefix.checker.file_finding import errors
from tracefix.checker.files import FileCheck, check_files
from tracefix.config.settings import COUNTING
from tracefix.errors import TracefixError
from tracefix.parallel.runner import Runner
from tracefix.simulators.instruction_mix import mix_by_speed
from tracefix.trace.containers.stream import CorruptContainerError
from tracefix.trace.folder import Folder
from tracefix.trace.footprint import SECTOR_BYTES, Footprint, counts, numbers, read_footprint
from tracefix.trace.header import Dims
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import kernel_file_in

Measure = TypeVar("Measure")
# One instruction can make this many accesses, so a few more or less hardly change a kernel's time.
_FREE_ACCESSES = 32


class UncountableError(TracefixError):
    """A kernel is missing or damaged, so that its instructions cannot be counted."""


class Work(NamedTuple):
    """What one launch does, apart from where its data is."""

    # The kernel's name, grid size, block size, and shared memory for each thread block.
    shape: tuple[str, Dims, Dims, int]
    thread_instructions: int
    # The warp instructions in each class.
    mix: tuple[int, ...]
    longest_warp: int
    bank_passes: int
    sector_accesses: int
    # The distinct sectors that it loads, plus those that it stores.
    sectors: int
    # The misses of its loads in L1 caches of several sizes, and then those of all its accesses.
    l1_misses: tuple[int, ...]
    # The sectors that its thread blocks share with earlier ones, by how far apart they are.
    shared_sectors: tuple[int, ...]
    # When its last thread block would end, on GPUs of several sizes.
    finish_times: tuple[float, ...]
    # Sketches of the opcodes that each warp runs, and of its code between barriers, packed.
    sketch: bytes
    path_sketch: bytes

    @property
    def sector_counts(self) -> tuple[int, ...]:
        """The counts on which the caches' counters depend."""
        return self.sector_accesses, self.sectors, *self.l1_misses


class Profile(NamedTuple):
    """What one launch does, and where its data is."""

    work: Work
    footprint: Footprint


def profile_kernel(kernel: Kernel) -> Profile | None:
    """Return the profile of a kernel that has been scanned, or None if its file is corrupt."""
    try:
        header, footprint = kernel.header, read_footprint(kernel)
    except CorruptContainerError:
        return None
    work = Work(
        shape=(sys.intern(header.name), header.grid, header.block, header.shmem),
        thread_instructions=kernel.body.thread_instructions,
        mix=mix_by_speed(kernel),
        longest_warp=footprint.longest_warp,
        bank_passes=footprint.bank_passes,
        sector_accesses=footprint.sector_accesses,
        sectors=(footprint.size - footprint.gap_bytes) // SECTOR_BYTES + footprint.unstored_sectors,
        l1_misses=counts(footprint.l1_load_misses + footprint.l1_misses),
        shared_sectors=counts(footprint.shared_sectors),
        finish_times=numbers(footprint.finish_times),
        sketch=footprint.sketch,
        path_sketch=footprint.path_sketch,
    )
    return Profile(work, footprint)


def thread_instructions(kernel: Kernel) -> int:
    """Return the thread instructions of a kernel that has been scanned."""
    return kernel.body.thread_instructions


def measure_kernels(
    folder: Folder,
    listed: Iterable[str],
    measure: Callable[[Kernel], Measure | None],
    runner: Runner,
) -> dict[str, Measure]:
    """Scan and measure the kernels, and return the results by the name that the list gives."""
    names = list(dict.fromkeys(listed))
    files = (kernel_file_in(folder, folder.grouped_file(name) or name) for name in names)
    results = check_files(
        [FileCheck(file, COUNTING.rule_config) for file in files], runner, measure
    )
    for name, result in zip(names, results, strict=True):
        if result.description is None or errors(result.findings):
            raise UncountableError(
                f"{folder.path / name} is missing or damaged, so its instructions cannot be "
                "counted: run tracefix check"
            )
    return {name: result.description for name, result in zip(names, results, strict=True)}


def relative_difference(one: float, other: float, slack: float = 0) -> float:
    """Return the difference of two amounts as a share of the larger one plus `slack`."""
    return abs(one - other) / (max(one, other) + slack or 1)


def work_difference(one: Work, other: Work) -> float:
    """Return the largest relative difference between two launches of the same shape."""
    if one == other:
        return 0
    accesses = max(one.sector_accesses, other.sector_accesses) + _FREE_ACCESSES
    return max(
        amount_difference(one, other),
        _largest_difference(one.shared_sectors, other.shared_sectors) / accesses,
        _placement_difference(one.sketch, other.sketch),
        _placement_difference(one.path_sketch, other.path_sketch),
    )


def access_difference(one: Work, other: Work) -> int:
    """Return by how many sectors a cache's counter may differ between two launches."""
    return max(
        _largest_difference(one.sector_counts, other.sector_counts),
        _largest_difference(one.shared_sectors, other.shared_sectors),
    )


def _largest_difference(one: tuple[int, ...], other: tuple[int, ...]) -> int:
    return max((abs(mine - theirs) for mine, theirs in zip(one, other, strict=True)), default=0)


def _placement_difference(one: bytes, other: bytes) -> float:
    """Return the root mean square of the differences warp by warp, as a share of the work's."""
    mine, theirs = numbers(one), numbers(other)
    return math.dist(mine, theirs) / (max(math.hypot(*mine), math.hypot(*theirs)) or 1)


def amount_difference(one: Work, other: Work) -> float:
    """Return the same as `work_difference`, whichever warps do the work."""
    changed = sum(abs(mine - theirs) for mine, theirs in zip(one.mix, other.mix, strict=True))
    return max(
        relative_difference(one.thread_instructions, other.thread_instructions),
        changed / max(sum(one.mix), sum(other.mix), 1),
        relative_difference(one.longest_warp, other.longest_warp),
        *map(_cost_difference, _costs(one), _costs(other)),
    )


def _costs(work: Work) -> tuple[float, ...]:
    return work.bank_passes, *work.sector_counts, *work.finish_times


def _cost_difference(one: float, other: float) -> float:
    return relative_difference(one, other, _FREE_ACCESSES)
