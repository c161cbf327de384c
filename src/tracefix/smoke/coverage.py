"""Choosing few thread blocks that together have every feature of a folder's kernels."""

from collections import Counter
from dataclasses import dataclass, field

from tracefix.parallel.progress import progress_meter
from tracefix.parallel.runner import Runner, batches, estimated_bytes
from tracefix.parallel.task import Task
from tracefix.smoke.features import MAX_VARIANTS, Feature, Site, sites_in
from tracefix.trace.header import Header
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, open_kernel_file


@dataclass
class Coverage:
    """What some kernels have. It is the same in whatever order they are added."""

    # The cheapest site of each feature.
    sites: dict[Feature, Site] = field(default_factory=dict)
    # The CUDA stream of each kernel that could be opened, by name.
    streams: dict[str, int] = field(default_factory=dict)
    # For each use of threads, registers and shared memory, the kernel with the largest grid.
    largest_grids: dict[tuple[int, int, int], tuple[str, Header]] = field(default_factory=dict)

    def add_kernel(self, file: KernelFile) -> None:
        """Scan a kernel. One that cannot be read is left to the sample of the kernel list."""
        try:
            with open_kernel_file(file) as source, progress_meter(file.size) as on_chunk:
                sites = sites_in(source, file, on_chunk)
        except OSError:
            return
        self.streams[file.name] = source.header.stream or 0
        if isinstance(source, Kernel):
            self._add_grid(file.name, source.header)
        for site in sites:
            for feature in site.features:
                self._add_site(feature, site)

    def merge(self, other: "Coverage") -> None:
        """Add the kernels of another coverage."""
        self.streams |= other.streams
        for name, header in other.largest_grids.values():
            self._add_grid(name, header)
        for feature, site in other.sites.items():
            self._add_site(feature, site)

    def _add_site(self, feature: Feature, site: Site) -> None:
        known = self.sites.setdefault(feature, site)
        if site.cost <= known.cost and _rank(site) < _rank(known):
            self.sites[feature] = site

    def _add_grid(self, name: str, header: Header) -> None:
        resources = header.threads, header.nregs, header.shmem
        known_name, known = self.largest_grids.setdefault(resources, (name, header))
        if (-header.blocks, name) < (-known.blocks, known_name):
            self.largest_grids[resources] = name, header

    def choose(self) -> tuple[list[Site], int]:
        """Return the sites of the sample, and the number of damaged places that it leaves out."""
        sites = sorted(set(self.sites.values()), key=_rank)
        places_by_sort: Counter[str] = Counter()
        wanted: set[Feature] = set()
        for site in sites:
            new = site.features - wanted
            places_by_sort.update({feature.sort for feature in new if feature.sort})
            wanted |= {feature for feature in new if places_by_sort[feature.sort] <= MAX_VARIANTS}

        # From the dearest down, drop each site whose features are all in the others too.
        holders = Counter(feature for site in sites for feature in site.features)
        chosen = []
        for site in reversed(sites):
            if any(holders[feature] == 1 for feature in site.features & wanted):
                chosen.append(site)
            else:
                holders.subtract(site.features)
        left_out = {site for feature, site in self.sites.items() if not holders[feature]}
        return chosen[::-1], len(left_out)


def _rank(site: Site) -> tuple[int, int, str, tuple[int, ...]]:
    """Return a key by which cheap sites come first, and then those of early kernels."""
    return site.cost, len(site.file.name), site.file.name, site.offsets


def cover(files: list[KernelFile], runner: Runner) -> Coverage:
    """Scan the kernels, each of them once."""
    estimates = [estimated_bytes(file.name, file.size) for file in files]
    tasks = [
        Task(cover_batch, (batch,), sum(file.size for file in batch), work_bytes)
        for batch, work_bytes in batches(files, estimates, runner.jobs)
    ]
    coverage = Coverage()
    for _, of_batch in runner.run(tasks):
        coverage.merge(of_batch)
    return coverage


def cover_batch(files: list[KernelFile]) -> Coverage:
    """Scan some kernels, as one task."""
    coverage = Coverage()
    for file in files:
        coverage.add_kernel(file)
    return coverage
