"""Rules on content that contradicts what the kernel declares."""

from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules.common import (
    GRAMMAR_MARKS,
    SALVAGE,
    STRUCTURE_MARKS,
    body_of,
    lane_names,
    marked,
)
from tracefix.rules.contract import REPAIR, Problem, RepairOptions, Rule
from tracefix.rules.salvage import Salvaged
from tracefix.trace import markers
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place, Warp

RECOUNTED = Action("recounted 'insts' in {count} warp{s}")

_BLOCK_IDS = {
    "block-outside": ("this block's id lies outside the grid", "block-id"),
    "block-repeated": ("this block's id has occurred before", "block-id"),
}
_WARP_IDS = {
    "warp-range": ("the block has too few threads for a warp of this number", "warp-range"),
    "warp-repeated": ("this warp has occurred before in its block", "repeated-warp"),
    "warp-missing": ("the block that ends here lacks this warp", "lacking-warp"),
}


class InstCount(Rule):
    """A warp's `insts` differs from the lines that follow.

    This is what deleting lines by hand leaves. It counts warps.
    """

    name = "inst-count"
    every_warp = False
    repair = "Recounts, if the warp's lines are readable and its lanes all exit."

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if warp.found != warp.declared and not warp.damaged:
            yield Problem(
                f"'insts' says {warp.declared:,} and the warp has {plural(warp.found, 'line')}",
                warp.place_of(warp.count_line, warp.count_offset),
                cure=SALVAGE if warp.lanes & ~warp.exited else REPAIR,
                cause="extra-lines" if warp.found > warp.declared else "lacking-lines",
            )

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if any(problem.cure == REPAIR for problem in self.check_warp(warp, kernel)):
            yield Edit(warp.count_offset, warp.start, markers.count_line(warp.found), RECOUNTED)


class BlockCount(Salvaged):
    """The file has fewer or more blocks than its grid.

    The simulator reads as many blocks as the grid has, in file order. Blocks that are missing only
    from the end are `truncated-kernel`.
    """

    name = "block-count"
    repair = "`--salvage` sets the grid to the blocks that are there; or `--drop-broken`."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header, body = kernel.header, body_of(kernel)
        if body.blocks != header.blocks and STRUCTURE_MARKS.isdisjoint(body.marks):
            yield Problem(
                f"the grid has {plural(header.blocks, 'block')} and the file has {body.blocks:,}",
                Place(header.line_of("grid dim")),
                abs(body.blocks - header.blocks),
                SALVAGE,
                cause="extra-blocks" if body.blocks > header.blocks else "lacking-blocks",
            )


class BlockId(Salvaged):
    """Block ids repeat, or lie outside the grid.

    Releases before 2.0 only print them, so there this is a warning. In a raw file such an id
    corrupts the memory of upstream's post-processor, and is an error.
    """

    name = "block-id"
    kind = "warning"
    repair = "`--salvage` renumbers the blocks, and leaves such raw lines out."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        # Surplus blocks cannot all have good ids, and are one fault.
        if body_of(kernel).blocks > kernel.header.blocks:
            return ()
        return marked(kernel, _BLOCK_IDS, SALVAGE)

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        if raw.survey and raw.survey.out_of_range[0]:
            times, line = raw.survey.out_of_range
            message = (
                "this raw line's block or warp id is out of range for the header's grid and block"
            )
            yield Problem(message, Place(line), times, SALVAGE, "error", "raw-id")


class WarpId(Salvaged):
    """A block lacks a warp, has one twice, or has one beyond its threads."""

    name = "warp-id"
    repair = "`--salvage` drops surplus warps and fills in missing ones; or `--drop-broken`."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        return marked(kernel, _WARP_IDS, SALVAGE)


class LaneRange(Salvaged):
    """A mask names lanes that the warp does not have.

    The last warp of a block is partial unless the block has a multiple of 32 threads. An EXIT
    added by hand with the mask `ffffffff` is the usual cause. It counts warps.
    """

    name = "lane-range"
    repair = "`--salvage` takes those lanes out; or `--drop-broken`."

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        absent = warp.seen & ~warp.lanes
        if absent and not warp.surplus:
            line = next((line for line in warp.exits if line.mask & absent), None)
            yield Problem(
                f"a mask names {lane_names(absent)}, but the warp has only "
                f"{lane_names(warp.lanes)}",
                warp.place_of(line.line, line.offset) if line else warp.place,
                cure=SALVAGE,
                cause="absent-lane" if line else "absent-lane-runs",
            )


class StatsMismatch(Rule):
    """A kernel has more or fewer instructions than the tracer counted.

    Lines were lost or edited, or the statistics file is from another run. `--drop-after-exit` and
    `--salvage` leave this warning behind, rightly. The LDGSTS lines that grouping drops are allowed
    for. Kernels from the 2.0 tracer that wait on mbarriers are not compared, since it drops
    spin-loop lines after counting them.
    """

    name = "stats-mismatch"
    kind = "warning"

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        row, body, layout = kernel.row, body_of(kernel), kernel.header.layout
        if not row or not row.lines or kernel.agrees_with_row():
            return
        if layout and layout.hopper and kernel.shapes(lambda shape: shape.base == "SYNCS"):
            return
        if GRAMMAR_MARKS.isdisjoint(body.marks):
            yield Problem(
                f"the tracer counted {row.lines:,} instructions and the file has "
                f"{body.warp_instructions:,}"
            )
