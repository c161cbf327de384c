"""`--salvage`: keep every whole line, and rebuild what a simulator needs around them."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from tracefix.findings import Severity
from tracefix.rules._shared import GRAMMAR_MARKS, body_of
from tracefix.rules.base import RepairOptions, Rule
from tracefix.trace import markers
from tracefix.trace.edit import Action, Edit
from tracefix.trace.header import Header
from tracefix.trace.instruction import synthetic_line
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

_PARTIAL = "results from this kernel are partial"
ADDED_EXIT = Action("added an EXIT to {count} warp{s}", _PARTIAL)
ADDED_WARP = Action("filled {count} empty warp{s} with a NOP and an EXIT", _PARTIAL)
DROPPED_LINE = Action("dropped {count} broken line{s}", _PARTIAL)
DROPPED_WARP = Action("dropped {count} repeated or out-of-range warp{s}", _PARTIAL)
CLIPPED = Action("took lanes that do not exist out of {count} line{s}")
_MARKERS = Action("")
_PC_STEP = 16


class Salvaged(Rule):
    """A rule whose cure is `--salvage`."""

    every_warp = False

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        """Broken lines are dropped only from a cut kernel: elsewhere they may be worth mending."""
        body = kernel.body
        if not (options.salvage and severity and body and body.filled_blocks):
            return False
        return self.stands_alone or GRAMMAR_MARKS.isdisjoint(body.anomalies)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        return _Rebuilder(kernel).edits()


def added_exit(kernel: Kernel, warp: Warp, lanes: int) -> Edit:
    """With exactly the lanes still alive: any other aborts releases up to 1.3."""
    ids = (*(warp.block or (0, 0, 0)), warp.id or 0)
    line = synthetic_line(kernel.header, ids, warp.last_pc + _PC_STEP, lanes, "EXIT")
    return Edit(warp.end, warp.end, line, ADDED_EXIT, invented=1)


def _stand_in(header: Header, block: tuple[int, int, int], warp: int) -> bytes:
    """A lone EXIT deadlocks dev25, so a NOP that no lane runs comes first."""
    lanes = (1 << min(header.threads - 32 * warp, 32)) - 1
    return (
        markers.begin_warp(warp, 2)
        + synthetic_line(header, (*block, warp), 0, 0, "NOP")
        + synthetic_line(header, (*block, warp), _PC_STEP, lanes, "EXIT")
    )


class _Rebuilder:
    """Instruction lines stay where they are, and all text between them is written anew."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._header, body = kernel, kernel.header, body_of(kernel)
        self._blocks = body.filled_blocks
        shrinks = self._blocks != self._header.blocks
        self._grid = (self._blocks, 1, 1) if shrinks else self._header.grid
        # Release 2.0 uses block ids, so they must be those of the grid.
        self._renumbers = shrinks or not body.anomalies.keys().isdisjoint(
            {"block-outside", "block-repeated", "no-block-id", "marker", "outside"}
        )
        self._kept_to = len(self._header.text)
        self._whole_warps = 0

    def edits(self) -> Iterator[Edit]:
        header = self._header
        text = header.text
        if self._grid != header.grid:
            text = header.with_values({"grid dim": f"({self._blocks},1,1)"})
        yield Edit(0, self._kept_to, text + b"\n" * max(header.blank_lines - 1, 0), _MARKERS)
        position = 0
        for _, warps in groupby(self._kernel.warps(), key=lambda warp: warp.block_offset):
            kept_to = self._kept_to
            yield from self._block(warps, position)
            position += self._kept_to != kept_to
        yield Edit(self._kept_to, None, b"", self._summary(), share=min(self._share, 1.0))

    @property
    def _share(self) -> float:
        return self._blocks / self._header.blocks

    def _summary(self) -> Action:
        blocks, warps = self._header.blocks, self._blocks * self._header.warps_per_block
        kept = f"{self._blocks:,} of {blocks:,} blocks ({self._share:.1%})"
        kept = f"all {self._blocks:,} blocks, more than the grid had" if self._share > 1 else kept
        text = f"kept {kept}, in which {self._whole_warps:,} of {warps:,} warps are whole"
        text += "; renumbered the blocks" if self._renumbers else ""
        return Action(text, _PARTIAL if self._share < 1 or self._whole_warps < warps else "")

    def _insert(self, text: bytes, action: Action = _MARKERS, invented: int = 0) -> Edit:
        return Edit(self._kept_to, self._kept_to, text, action, invented=invented)

    def _block(self, warps: Iterable[Warp], position: int) -> Iterator[Edit]:
        block: tuple[int, int, int] | None = None
        unwritten = dict.fromkeys(range(self._header.warps_per_block))
        empty: list[int] = []

        def fill(ids: Iterable[int]) -> Iterator[Edit]:
            assert block is not None
            for number in ids:
                del unwritten[number]
                yield self._insert(_stand_in(self._header, block, number), ADDED_WARP, 2)

        for warp in warps:
            if warp.surplus or warp.id is None:
                yield self._insert(b"", DROPPED_WARP)._replace(removed=warp.found)
            elif not warp.last_opcode:
                empty.append(warp.id)
            else:
                if block is None:
                    block = markers.block_at(position, self._grid)
                    block = block if self._renumbers else warp.block or block
                    yield self._insert(markers.begin_block(block, warp.cluster))
                yield from fill(empty)
                empty.clear()
                del unwritten[warp.id]
                yield from self._warp(warp, warp.id)
        if block is not None:
            yield from fill(list(unwritten))
            yield self._insert(markers.END_BLOCK)

    def _warp(self, warp: Warp, number: int) -> Iterator[Edit]:
        kernel, alive, count = self._kernel, warp.lanes & ~warp.exited, warp.found
        if warp.damaged:
            count = sum(line.is_valid for line in kernel.instructions(warp))
        yield Edit(
            self._kept_to, warp.start, markers.begin_warp(number, count + bool(alive)), _MARKERS
        )
        if warp.damaged or warp.seen & ~warp.lanes:
            for line in kernel.instructions(warp):
                if not line.is_valid:
                    yield Edit.removing(line, DROPPED_LINE)
                elif line.mask & ~warp.lanes:
                    yield Edit.replacing(line, line.with_mask(line.mask & warp.lanes), CLIPPED)
        if alive:
            yield added_exit(kernel, warp, alive)
        self._whole_warps += not alive
        self._kept_to = warp.end
