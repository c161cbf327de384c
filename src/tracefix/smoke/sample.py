"""Writing the sample of a trace folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tracefix.display import shell_word
from tracefix.errors import TracefixError
from tracefix.parallel.runner import Runner, estimated_bytes
from tracefix.parallel.task import Task
from tracefix.simulators.concurrent_kernels import drops_kernels
from tracefix.simulators.gpu_config import GpuConfig, shared_memory_per_block
from tracefix.smoke.coverage import Coverage, cover
from tracefix.smoke.excerpts import write_excerpts
from tracefix.smoke.features import Site
from tracefix.smoke.lists import ListSampler, kernels_on
from tracefix.smoke.parts import EmptyKernel, Part
from tracefix.trace import limits, names
from tracefix.trace.files import read_small
from tracefix.trace.folder import Folder
from tracefix.trace.reader import kernel_file_in


class Sample(NamedTuple):
    """The parts that stand for a folder."""

    parts: list[Part]
    # The number of kernel files that were read.
    kernels: int
    # The number of irregular places that no part has, because there were too many.
    left_out: int
    # Whether a simulator that loses waiting kernels may lose some of these, depending on timing.
    may_lose_kernels: bool


def read_lists(folder: Folder) -> dict[str, list[str]]:
    """Return the lines of each list that a simulation would read, split as the simulator does."""
    lists = {}
    for listing in folder.lists:
        path = folder.path / listing.name
        try:
            data = read_small(path, limits.LIST_BYTES)
        except OSError as error:
            raise TracefixError(
                f"{path}: {error.strerror}, so there is nothing to simulate. "
                f"Run tracefix check {shell_word(folder.target)}"
            ) from error
        lines = os.fsdecode(data).split("\n", limits.LIST_LINES)
        if any(lines[limits.LIST_LINES :]) or max(map(len, lines)) > limits.LIST_LINE:
            raise TracefixError(f"{path} {listing.fault or 'is too long for a kernel list'}")
        lists[listing.name] = lines
    return lists


def write_sample(
    folder: Folder,
    lists: dict[str, list[str]],
    gpu: GpuConfig | None,
    runner: Runner,
    folders: Iterator[Path],
) -> Sample:
    """Scan a folder's kernels, and write each part of its sample into the next of `folders`."""
    listed = [name for lines in lists.values() for name in kernels_on(lines)]
    if folder.named_file and folder.is_single_kernel:
        listed = [folder.named_file]
    coverage = cover([kernel_file_in(folder, name) for name in dict.fromkeys(listed)], runner)
    if not (coverage.streams or lists):
        raise TracefixError(f"{folder.target} cannot be read")
    sites, left_out = coverage.choose()
    parts = _write_sites(sites, runner, folders)
    if gpu and gpu.is_readable and (fullest := _fullest_gpu(coverage, gpu)):
        parts.append(fullest[1].as_part("occupancy", next(folders), fullest[0]))
    for name, lines in lists.items():
        sampler = ListSampler(name, lines, coverage.streams)
        parts += sampler.parts(folders)
        left_out += sampler.left_out
    may_lose = any(_may_lose_kernels(lines, coverage, gpu) for lines in lists.values())
    return Sample(parts, len(coverage.streams), left_out, may_lose)


def _may_lose_kernels(lines: list[str], coverage: Coverage, gpu: GpuConfig | None) -> bool:
    if not (gpu and gpu.concurrent_kernels):
        return False
    streams = list(map(coverage.streams.get, kernels_on(lines)))
    return drops_kernels(streams, gpu.kernel_window) == "possible"


def _write_sites(sites: list[Site], runner: Runner, folders: Iterator[Path]) -> list[Part]:
    by_kernel: dict[str, list[tuple[Site, Path]]] = {}
    for site in sites:
        by_kernel.setdefault(site.file.name, []).append((site, next(folders)))
    tasks = []
    for name, placed in by_kernel.items():
        size = placed[0][0].file.size
        tasks.append(Task(write_excerpts, (placed,), size, estimated_bytes(name, size), name))
    written = {task.tag: parts for task, parts in runner.run(tasks)}
    return [part for name in sorted(written, key=names.launch_order) for part in written[name]]


def _fullest_gpu(coverage: Coverage, gpu: GpuConfig) -> tuple[str, EmptyKernel] | None:
    """Return the kernel that takes the most shared memory on an SM, and an empty one like it.

    The simulator sizes its caches by the thread blocks that share an SM, which one block alone
    cannot show.
    """
    most, fullest = 0, None
    for _, (name, header) in sorted(coverage.largest_grids.items()):
        resident = gpu.resident_blocks(header)
        if resident > 1 and (used := resident * shared_memory_per_block(header)) > most:
            blocks = (resident - 1) * gpu.sms + 1
            kernel = EmptyKernel(blocks, header.threads, header.shmem, header.nregs)
            most, fullest = used, (name, kernel)
    return fullest
