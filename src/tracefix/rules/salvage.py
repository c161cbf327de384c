"""`--salvage`: keep every complete line, and rebuild what a simulator needs around them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from tracefix.findings import Severity
from tracefix.rules._warps import ids_of
from tracefix.rules.anomalies import has_syntax_errors
from tracefix.rules.base import RefusedError, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.rules.salvageable import NOTHING_COMPLETE, clusters_to_keep
from tracefix.trace import markers
from tracefix.trace.clusters import ClusterSubset
from tracefix.trace.edit import Action, Edit
from tracefix.trace.header import Dims, Header
from tracefix.trace.instruction import Instruction, completed, synthetic_line
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

_PARTIAL = "results from this kernel are partial"
_ADDED_EXIT = Action("added an EXIT to {count} warp{s}", _PARTIAL)
_ADDED_WARP = Action("filled {count} empty warp{s} with a NOP and an EXIT", _PARTIAL)
_DROPPED_LINE = Action("dropped {count} unparsable line{s}", _PARTIAL)
_DROPPED_WARP = Action("dropped {count} repeated or out-of-range warp{s}", _PARTIAL)
_DROPPED_INCOMPLETE = Action("dropped {count} warp{s} of incomplete blocks or clusters", _PARTIAL)
_REMOVED_LANES = Action("removed nonexistent lanes from the active mask of {count} line{s}")
_COMPLETED_LINE = Action("wrote 0 for the lost, unused immediate of {count} line{s}")
# An action without words is not reported.
_UNREPORTED = Action("")
_INSTRUCTION_BYTES = 16
_UNRELIABLE_BLOCK_IDS = {"block-outside", "block-repeated", "no-block-id", "marker", "outside"}


class SalvagedRule(BuiltInRule):
    """A rule whose fix is `--salvage`."""

    every_warp = False

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        """Return whether the kernel has something to salvage, and nothing better can be done."""
        if not (options.salvage and severity and kernel.body.filled_blocks):
            return False
        # Unparsable lines are dropped only from a truncated kernel. Elsewhere the user may be able
        # to correct them.
        return Policy.TRUNCATION in self.policy or not has_syntax_errors(kernel)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        """Yield the edits that rebuild the kernel."""
        clusters = clusters_to_keep(kernel)
        if clusters is not None and not clusters.blocks:
            raise RefusedError(self.name, NOTHING_COMPLETE)
        yield from _Rebuilder(kernel, clusters).edits()


def added_exit(kernel: Kernel, warp: Warp, lanes: int) -> Edit:
    """Return the edit that ends a warp with an EXIT.

    `lanes` must be exactly those that have not exited, or releases up to 1.3 abort.
    """
    pc = warp.last_pc + _INSTRUCTION_BYTES
    line = synthetic_line(kernel.header, ids_of(warp), pc, lanes, "EXIT")
    return Edit(warp.end, warp.end, line, _ADDED_EXIT, invented=1)


def _placeholder_warp(header: Header, block: Dims, warp: int) -> bytes:
    """Return a warp that only exits. A lone EXIT deadlocks dev25, so a zero-mask NOP is first."""
    lanes = (1 << min(header.threads - 32 * warp, 32)) - 1
    return (
        markers.begin_warp(warp, 2)
        + synthetic_line(header, (*block, warp), 0, 0, "NOP")
        + synthetic_line(header, (*block, warp), _INSTRUCTION_BYTES, lanes, "EXIT")
    )


def _line_edits(lines: Iterable[Instruction], warp: Warp) -> Iterator[Edit]:
    """Yield the edits that drop or correct the faulty ones among some lines of a warp."""
    for line in lines:
        if not line.is_valid:
            yield Edit.removing(line, _DROPPED_LINE)
        elif line.mask & ~warp.lanes:
            fixed = replace(line, text=line.with_mask(line.mask & warp.lanes))
            yield Edit.replacing(line, completed(fixed), _REMOVED_LANES)
        elif (text := completed(line)) != line.text:
            yield Edit.replacing(line, text, _COMPLETED_LINE)


class _Rebuilder:
    """Leaves instruction lines where they are, and rewrites all the text between them."""

    def __init__(self, kernel: Kernel, clusters: ClusterSubset | None) -> None:
        """With `clusters`, only those are kept. Otherwise every block with a line is."""
        self._kernel, self._header, self._clusters = kernel, kernel.header, clusters
        self._blocks = clusters.blocks if clusters else kernel.body.filled_blocks
        is_resized = self._blocks != self._header.blocks
        self._grid = self._header.grid
        if is_resized:
            self._grid = clusters.grid if clusters else (self._blocks, 1, 1)
        self._renumbers = is_resized or not _UNRELIABLE_BLOCK_IDS.isdisjoint(kernel.body.anomalies)
        # Where the last instruction line that was kept ends.
        self._kept_to = len(self._header.text)
        self._complete_warps = 0

    def edits(self) -> Iterator[Edit]:
        values = {}
        if self._grid != self._header.grid:
            values["grid dim"] = "({},{},{})".format(*self._grid)
        yield Edit(0, self._kept_to, self._header.as_start_of_kernel(values), _UNREPORTED)
        blocks_written = 0
        for _, warps in groupby(self._kernel.warps(), key=lambda warp: warp.block_offset):
            kept_to = self._kept_to
            yield from self._block(warps, blocks_written)
            if self._kept_to != kept_to:
                blocks_written += 1
        share = self._blocks / self._header.blocks
        yield Edit(self._kept_to, None, b"", self._summary(share), share=min(share, 1.0))

    def _summary(self, share: float) -> Action:
        warps = self._blocks * self._header.warps_per_block
        kept = f"{self._blocks:,} of {self._header.blocks:,} thread blocks ({share:.1%})"
        if share > 1:
            kept = f"all {self._blocks:,} thread blocks, more than the grid had"
        text = f"kept {kept}, in which {self._complete_warps:,} of {warps:,} warps are complete"
        if self._renumbers:
            text += "; renumbered the blocks"
        return Action(text, _PARTIAL if share < 1 or self._complete_warps < warps else "")

    def _insert(self, text: bytes, action: Action = _UNREPORTED, invented: int = 0) -> Edit:
        return Edit(self._kept_to, self._kept_to, text, action, invented=invented)

    def _block(self, warps: Iterable[Warp], position: int) -> Iterator[Edit]:
        """Yield the edits for one thread block. One without a usable warp is left out."""
        block: Dims | None = None
        unwritten = dict.fromkeys(range(self._header.warps_per_block))
        # Empty warps wait until the block is known to have a line.
        empty: list[int] = []
        for warp in warps:
            if self._clusters and warp not in self._clusters:
                yield self._insert(b"", _DROPPED_INCOMPLETE)._replace(removed=warp.found)
            elif warp.surplus or warp.id is None:
                yield self._insert(b"", _DROPPED_WARP)._replace(removed=warp.found)
            elif not warp.last_opcode:
                empty.append(warp.id)
            else:
                if block is None:
                    block = markers.block_at(position, self._grid)
                    if warp.block and not self._renumbers:
                        block = warp.block
                    if self._clusters and self._grid != self._header.grid:
                        yield self._insert(self._clusters.begin_block(warp))
                    else:
                        yield self._insert(markers.begin_block(block, warp.cluster))
                yield from self._placeholders(block, empty)
                for number in (*empty, warp.id):
                    del unwritten[number]
                empty.clear()
                yield from self._warp(warp, warp.id)
        if block is not None:
            yield from self._placeholders(block, unwritten)
            yield self._insert(markers.END_BLOCK)

    def _placeholders(self, block: Dims, warps: Iterable[int]) -> Iterator[Edit]:
        for number in warps:
            text = _placeholder_warp(self._header, block, number)
            yield self._insert(text, _ADDED_WARP, invented=2)

    def _warp(self, warp: Warp, number: int) -> Iterator[Edit]:
        kernel, live_lanes = self._kernel, warp.lanes & ~warp.exited
        count = warp.found
        if warp.damaged:
            count = sum(line.is_valid for line in kernel.instructions(warp))
        if live_lanes:
            count += 1
        yield Edit(self._kept_to, warp.start, markers.begin_warp(number, count), _UNREPORTED)
        if warp.damaged or warp.seen & ~warp.lanes:
            yield from _line_edits(kernel.instructions(warp), warp)
        elif "ends-early" in kernel.body.anomalies:
            yield from _line_edits(kernel.instructions(warp, from_line=warp.last_line), warp)
        if live_lanes:
            yield added_exit(kernel, warp, live_lanes)
        else:
            self._complete_warps += 1
        self._kept_to = warp.end
