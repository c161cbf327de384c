"""`select --reproduce`: writing the smallest folder that still has a finding, for a bug report."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tracefix.checker.file_finding import FileFinding, error_rules
from tracefix.checker.files import check_file
from tracefix.checker.folders import check_folders
from tracefix.config.located_value import LocatedValue
from tracefix.config.options import CheckOptions
from tracefix.config.settings import SettingsFinder
from tracefix.errors import TracefixError
from tracefix.export.subset import (
    block_alone,
    cluster_alone,
    first_clusters,
    lines_around,
    warp_alone,
)
from tracefix.results import Change
from tracefix.rules.policy import Policy
from tracefix.storage.output import Destination, lists_as_read
from tracefix.storage.staging import InputFile, copy_to_temp_file, stage, write_temp_file
from tracefix.trace import limits, names
from tracefix.trace.clusters import cluster_size, has_dependent_warps
from tracefix.trace.containers import write_container
from tracefix.trace.containers.stream import CorruptContainerError, EncodeError
from tracefix.trace.files import read_small
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.reader import KernelFile, kernel_file_in, open_kernel_file
from tracefix.trace.trace_file import TraceFile

_MAX_KERNELS_TRIED = 5
# A real warp is more convincing than an excerpt, so one of up to this many lines is not shortened.
_MAX_FULL_WARP_LINES = 300


class _Reproducer(NamedTuple):
    """A temporary kernel that has the finding."""

    name: str
    path: str
    size: int
    has_other_errors: bool
    # How much of the original it has, in words.
    extent: str
    # Whether the kernel loses the finding without the tracer's statistics file.
    needs_statistics: bool = False


class Minimizer:
    """Finds one rule's findings in a folder, and writes a reproducer for one of them."""

    def __init__(self, rule: str, folder: Folder, options: CheckOptions) -> None:
        """Check the folder now, so that nothing is written if there is nothing to reproduce."""
        self._rule_config = SettingsFinder(options).for_folder(folder).rule_config
        self._rule = LocatedValue(rule, "--reproduce").one_of(
            self._rule_config.rule_classes(), "a rule"
        )
        (checked,) = check_folders([folder], options)
        findings = [finding for finding in checked.findings if finding.rule == self._rule]
        if not findings:
            raise TracefixError(f"--reproduce: {folder.target} has no {self._rule} finding")
        lists = {listing.name for listing in folder.lists if listing.exists}
        self._in_lists = [
            finding for finding in findings if finding.file in lists and finding.place.line
        ]
        self._in_kernels = [
            finding
            for finding in findings
            if names.has_kernel_suffix(finding.file) and finding.file in folder.files
        ]
        if not (self._in_lists or self._in_kernels):
            raise TracefixError(
                f"--reproduce: {self._rule} is about the whole folder, "
                "so no smaller folder can reproduce it"
            )

    def write(self, folder: Folder, destination: Destination) -> None:
        """Write the reproducer and its list."""
        assert destination.staging is not None
        if self._in_kernels:
            kernel = self._reproduce_in_kernel(folder, destination.staging)
            listing = os.fsencode(kernel.name) + b"\n"
        else:
            kernel, listing = self._reproduce_in_list(folder, destination.staging)
        destination.record_write(kernel.name)
        why, source = [f"reproduces {self._rule}"], InputFile.read(folder.path_of(kernel.name))
        destination.commit([stage(kernel.name, kernel.path, why).as_kernel_from(source)])
        destination.write(names.MAIN_LIST, listing, why, lists_as_read(folder))
        if kernel.needs_statistics:
            destination.copy_statistics(folder)
        size = kernel.size + len(listing)
        what = f"reproduced {self._rule} with {kernel.extent}, in {size:,} bytes"
        destination.record_changes([Change("select", kernel.name, what)])

    def _reproduce_in_kernel(self, folder: Folder, staging: str) -> _Reproducer:
        files = {finding.file: kernel_file_in(folder, finding.file) for finding in self._in_kernels}
        findings = sorted(
            self._in_kernels, key=lambda finding: (not finding.is_error, files[finding.file].size)
        )
        reproducers = (
            self._smallest(files[finding.file], finding, staging)
            for finding in findings[:_MAX_KERNELS_TRIED]
        )
        return min(
            reproducers, key=lambda reproducer: (reproducer.has_other_errors, reproducer.size)
        )

    def _reproduce_in_list(self, folder: Folder, staging: str) -> tuple[_Reproducer, bytes]:
        """Return a small valid kernel, and a list with its line and the faulty line as it is."""
        finding = self._in_lists[0]
        faulty_line = finding.place.line or 1
        listing = next(listing for listing in folder.lists if listing.name == finding.file)
        present = [entry for entry in listing.kernels if entry.name in folder.files]
        if not present:
            raise TracefixError(f"--reproduce: {listing.name} names no kernel that exists")
        entry = next((entry for entry in present if (entry.line or 0) >= faulty_line), present[-1])
        lines = read_small(folder.path_of(listing.name), limits.LIST_BYTES).splitlines(
            keepends=True
        )
        kept = sorted({entry.line or 1, min(faulty_line, len(lines))})
        kernel = self._smallest(kernel_file_in(folder, entry.name), None, staging)
        kernel = kernel._replace(extent=f"one line of the list and {kernel.extent}")
        return kernel, b"".join(lines[number - 1] for number in kept)

    def _smallest(self, file: KernelFile, finding: FileFinding | None, staging: str) -> _Reproducer:
        """Return the smallest piece of a kernel that has the finding, if possible no other error.

        Without a finding, it is the smallest valid piece.
        """
        with_other_errors = []
        with open_kernel_file(file) as kernel, suppress(CorruptContainerError, EncodeError):
            for extent, chunks in _pieces(kernel, finding):
                write = partial(write_container, container=kernel.text.container, chunks=chunks)
                piece = self._checked(file.name, write_temp_file(staging, write), extent, finding)
                if piece and not piece.has_other_errors:
                    return piece
                with_other_errors += [piece] if piece else []
        if with_other_errors:
            return with_other_errors[0]
        path = copy_to_temp_file(staging, file.path)
        copy = self._checked(file.name, path, "one kernel", finding)
        needs_statistics = file.row is not None
        return copy or _Reproducer(file.name, path, file.size, True, "one kernel", needs_statistics)

    def _checked(
        self, name: str, path: str, extent: str, finding: FileFinding | None
    ) -> _Reproducer | None:
        """Return a temporary file as a reproducer, or None if it has lost the finding."""
        found = check_file(KernelFile(name, path, 0, None), self._rule_config).findings
        other_errors = error_rules(found)
        if finding:
            if not any(
                (other.rule, other.severity) == (finding.rule, finding.severity) for other in found
            ):
                return None
            other_errors.discard(finding.rule)
        return _Reproducer(name, path, os.path.getsize(path), bool(other_errors), extent)


def _pieces(
    kernel: TraceFile, finding: FileFinding | None
) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Yield the extent and the text of pieces around a finding, from the smallest up."""
    if not isinstance(kernel, Kernel):
        return
    line, block = 0, None
    if finding:
        line = finding.place.line or 0
        # A fault at the end of a thread block comes after the last of its warps.
        block = finding.place.block if finding.has(Policy.REPORTED_AT_BLOCK_END) else None
    warps = (
        warp for warp in kernel.warps() if warp.last_line >= line or (block and warp.block == block)
    )
    warp = next(warps, None)
    if warp is None:
        return
    size = cluster_size(kernel)
    if size.blocks > 1:
        yield "one cluster", cluster_alone(kernel, warp, size)
        return
    if not size.is_certain and has_dependent_warps(kernel):
        return  # The file is truncated, and one thread block may be only part of a cluster.
    if not has_dependent_warps(kernel):
        if warp.found > _MAX_FULL_WARP_LINES:
            yield "part of one warp", lines_around(kernel, warp, max(line, warp.count_line + 1))
        yield "one warp", warp_alone(kernel, warp)
    yield "one block", block_alone(kernel, warp)
    if kernel.header.blocks > 1:
        yield "one block", first_clusters(kernel, 1)[1]
