"""Telling whether a grouped kernel comes from the raw file and statistics row beside it.

Only content counts. Copies and archives reset modification times, or keep misleading ones.
"""

import os
from contextlib import suppress
from typing import NamedTuple

from tracefix.trace.containers import open_stream
from tracefix.trace.digests import digest_if_readable, digest_of
from tracefix.trace.first_block import shares_addresses
from tracefix.trace.header import Header
from tracefix.trace.kernel import Kernel
from tracefix.trace.provenance import Origin, RecordedGrouping
from tracefix.trace.raw import RawKernel
from tracefix.trace.reader import read_trace_file


class Difference(NamedTuple):
    """A header value that differs between two launches."""

    key: str
    first: str
    second: str


class Evidence(NamedTuple):
    """Why a grouped kernel is from another run."""

    # A clause about the kernel.
    text: str
    # Whether the kernel differs from the raw file, and not only from the statistics row.
    is_from_raw: bool = True


def launch_difference(first: Header, second: Header) -> Difference | None:
    """Return a header value that shows two launches to be different, if there is one.

    Values that a repair may change, such as the grid and the binary version, are not compared.
    """
    return _first_difference(_launch_values(first), _launch_values(second))


def _launch_values(header: Header) -> dict[str, str]:
    """Return the values that identify a launch, as text. One that the header lacks is ""."""
    assert header.layout is not None
    shared_base, local_base = header.layout.shared_base, header.layout.local_base
    return {
        "kernel name": header.name,
        "kernel id": str(header.id or ""),
        "block dim": _dimensions(header.block),
        "tracer version": str(header.tracer_version or ""),
        # Address space layout randomisation gives each process different base addresses.
        "shmem base_addr": f"{shared_base:#x}" if shared_base else "",
        "local mem base_addr": f"{local_base:#x}" if local_base else "",
    }


def _dimensions(sizes: tuple[int, int, int]) -> str:
    return "({},{},{})".format(*sizes)


def _first_difference(first: dict[str, str], second: dict[str, str]) -> Difference | None:
    """Return the first value that both sides have, and that differs."""
    for key, value in first.items():
        if value and second[key] and value != second[key]:
            return Difference(key, value, second[key])
    return None


def _describe(difference: Difference, other: str) -> str:
    key, ours, theirs = difference
    return f"its {key} is {ours[:80]}, but that of {other} is {theirs[:80]}"


def evidence_of_other_run(kernel: Kernel, origin: Origin, is_counted: bool) -> Evidence | None:
    """Return why a scanned kernel cannot come from its raw file or statistics row, or None.

    `is_counted` says that all its lines could be read, so that their number is evidence.
    """
    # A raw file that cannot be read is no evidence, and no simulation opens it.
    if origin.raw_path:
        with suppress(OSError), open_stream(origin.raw_path) as text:
            raw = read_trace_file(os.path.basename(origin.raw_path), text, kernel.row)
            if isinstance(raw, RawKernel) and (raw.is_readable or raw.header.is_truncated):
                return _RawComparison(kernel, raw, origin).evidence(is_counted)
    if origin.later_run and origin.later_run.excludes(kernel.header):
        return Evidence("its base addresses differ from those of the latest run", is_from_raw=False)
    return _compare_with_row(kernel)


def _compare_with_row(kernel: Kernel) -> Evidence | None:
    """Return how the kernel's header contradicts its statistics row, if it does."""
    launch, header = kernel.row and kernel.row.launch, kernel.header
    if not launch:
        return None
    is_same_shape = (launch.grid, launch.block) == (header.grid, header.block)
    if is_same_shape and launch.name == header.name:
        return None
    ours = {"kernel name": header.name, "block dim": _dimensions(header.block)}
    theirs = {"kernel name": launch.name, "block dim": _dimensions(launch.block)}
    # `--salvage` and `select --blocks` shrink a grid, so only a larger one is evidence.
    if header.blocks > launch.grid[0] * launch.grid[1] * launch.grid[2]:
        ours["grid dim"], theirs["grid dim"] = _dimensions(header.grid), _dimensions(launch.grid)
    difference = _first_difference(ours, theirs)
    return difference and Evidence(_describe(difference, "its statistics row"), is_from_raw=False)


class _RawComparison:
    """A comparison of a grouped kernel with the raw file of the same name."""

    def __init__(self, kernel: Kernel, raw: RawKernel, origin: Origin) -> None:
        self._kernel, self._raw, self._origin = kernel, raw, origin

    def evidence(self, is_counted: bool) -> Evidence | None:
        """Return why the kernel cannot come from the raw file, or None.

        Cheap tests come first. The raw file is read to its end only if none of them decides.
        """
        kernel, raw, recorded = self._kernel, self._raw, self._origin.recorded
        if raw.header.layout and (difference := launch_difference(kernel.header, raw.header)):
            return Evidence(_describe(difference, raw.name))
        if recorded and self._raw_is_as_recorded(recorded):
            return None  # Whatever else differs, the kernel has been edited and not replaced.
        if self._origin.later_run:
            return Evidence(
                f"the folder was traced again, and nothing shows that it comes from {raw.name}"
            )
        has_same_addresses = shares_addresses(raw, kernel)
        if has_same_addresses is False:
            return Evidence(f"its first thread block has none of the addresses in {raw.name}")
        was_replaced = recorded is not None and self._kernel_is_as_recorded(recorded)
        has_same_grid = raw.header.is_truncated or kernel.header.grid == raw.header.grid
        agrees_with_row = has_same_grid and kernel.agrees_with_row()
        if (agrees_with_row or not is_counted) and not was_replaced:
            return None
        raw.scan()
        has_crashed = kernel.row is not None and kernel.row.lines is None
        matches_raw_file = agrees_with_row or (
            has_same_addresses and has_same_grid and not has_crashed
        )
        if self._raw_is_corrupt() or (matches_raw_file and self._raw_is_truncated()):
            return None  # The kernel's own raw file was damaged later, as by an interrupted copy.
        if was_replaced:
            return Evidence(f"{raw.name} differs from the raw file that it was grouped from")
        return self._compare_grids() or self._compare_counts() or _compare_with_row(kernel)

    def _raw_is_as_recorded(self, recorded: RecordedGrouping) -> bool:
        """Return whether the raw file is the one that the kernel was grouped from.

        Compressing it changes its bytes, so its lines are compared too.
        """
        if self._raw_has_bytes_of(recorded):
            return True
        totals = self._raw.totals
        return totals is not None and totals.lines_digest == recorded.lines_digest

    def _raw_has_bytes_of(self, recorded: RecordedGrouping) -> bool:
        """Return whether the raw file's stored bytes are the recorded ones."""
        assert self._origin.raw_path is not None
        status = os.stat(self._origin.raw_path)
        return recorded.is_untouched(status) or (
            status.st_size == recorded.raw_size
            and digest_of(self._origin.raw_path) == recorded.raw_digest
        )

    def _kernel_is_as_recorded(self, recorded: RecordedGrouping) -> bool:
        """Return whether the grouped file is one that tracefix wrote from the recorded raw file.

        Upstream's post-processor may have grouped the kernel again since then.
        """
        return digest_if_readable(self._origin.grouped_path) in recorded.grouped_digests

    def _raw_is_corrupt(self) -> bool:
        return self._raw.container_error is not None and not self._raw.container_error.is_truncated

    def _raw_is_truncated(self) -> bool:
        """Return whether the raw file is truncated.

        The statistics row is not used, because a shorter run would disagree with it too.
        """
        raw = self._raw
        if raw.container_error or raw.totals is None:
            return True
        return raw.totals.ends_inside_line or raw.totals.finished_warps < raw.warps

    def _compare_grids(self) -> Evidence | None:
        """Return a difference between the grids that no repair explains, if there is one."""
        ours, raw = self._kernel.header, self._raw
        if raw.totals is None or ours.grid == raw.header.grid:
            return None
        # `--salvage` shrinks the grid to the blocks that the raw file has.
        if ours.blocks < raw.header.blocks and raw.totals.started_warps < raw.warps:
            return None
        difference = Difference("grid dim", _dimensions(ours.grid), _dimensions(raw.header.grid))
        return Evidence(_describe(difference, raw.name))

    def _compare_counts(self) -> Evidence | None:
        """Return a difference in instruction counts that no repair explains, if there is one."""
        raw, totals, body = self._raw, self._raw.totals, self._kernel.body
        minimum = maximum = lines = 0
        if totals:
            # `--salvage` adds an EXIT to an unfinished warp, and two lines for an absent one.
            added = 2 * raw.warps - totals.started_warps - totals.finished_warps
            lines = totals.lines
            minimum = lines - totals.optional_lines
            maximum = lines + totals.optional_lines + totals.misplaced + added
        if minimum <= body.valid_lines <= maximum:
            return None
        return Evidence(f"it has {body.valid_lines:,} instructions, but {raw.name} has {lines:,}")
