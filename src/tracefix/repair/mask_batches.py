"""Changing the masks of many EXITs in one edit, without asking a rule about each warp."""

from array import array
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache, partial

from tracefix.repair.edits import Edits, RuleEdit
from tracefix.rules.base import RepairOptions
from tracefix.rules.built_in import BuiltInRule, ExitMasks
from tracefix.storage.transaction import file_changed_error
from tracefix.trace._scanner import WarpBatch, with_masks
from tracefix.trace.containers import stream
from tracefix.trace.edit import Action, Edit
from tracefix.trace.header import Layout
from tracefix.trace.instruction import Instruction
from tracefix.trace.interning import MAX_SIGNATURES
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, Warp, decode_warp

# The numbers that `WarpBatch.masked_lines` gives for a line: its offset, its end and its new mask.
_LINE_FIELDS = 3


class MaskBatcher:
    """Makes one rule's `new_exit_masks` into edits that each cover about a chunk of text."""

    def __init__(self, rule: BuiltInRule, kernel: Kernel, options: RepairOptions) -> None:
        self._rule, self._kernel, self._options = rule, kernel, options
        self._fixes: dict[bytes, ExitMasks | None] = {}
        # The lines that are not in an edit yet, and their action.
        self._lines = array("Q")
        self._action = Action("")
        # A kernel has few EXITs, so the same lines come again and again.
        self._with_mask = lru_cache(maxsize=256)(partial(_with_mask, kernel.layout))

    def edits(self, edits_of: Callable[[Warp], Edits]) -> Edits:
        """Yield the edits of all unusual warps. `edits_of` is asked for those that need more."""
        for batch in self._kernel.unusual_warps():
            fixes, index = self._fixes_of(batch), 0
            while index < len(batch):
                lines, warps = batch.masked_lines(fixes, index)
                if warps and (fix := fixes[index]):
                    yield from self._add(lines, fix.action)
                else:
                    yield from self._flush()
                    yield from edits_of(decode_warp(batch[index]))
                index += warps or 1
        yield from self._flush()

    def _fixes_of(self, batch: WarpBatch) -> list[ExitMasks | None]:
        """Return the new masks of each warp of a batch."""
        if len(self._fixes) > MAX_SIGNATURES:
            self._fixes.clear()
        signatures = batch.signatures()
        if set(signatures).difference(self._fixes):
            for index, signature in enumerate(signatures):
                if signature not in self._fixes:
                    warp = decode_warp(batch[index])
                    self._fixes[signature] = self._rule.new_exit_masks(warp, self._options)
        return list(map(self._fixes.__getitem__, signatures))

    def _add(self, lines: bytes, action: Action) -> Edits:
        """Collect more lines, and yield an edit for each full chunk of text."""
        if action is not self._action:
            yield from self._flush()
            self._action = action
        self._lines.frombytes(lines)
        while ends := self._lines[1::_LINE_FIELDS]:
            in_chunk = bisect_right(ends, self._lines[0] + stream.CHUNK)
            if in_chunk == len(ends):
                break
            yield self._take_edit(max(in_chunk, 1))

    def _flush(self) -> Edits:
        """Yield one edit for the lines that have been collected, if there are any."""
        if self._lines:
            yield self._take_edit(len(self._lines) // _LINE_FIELDS)

    def _take_edit(self, count: int) -> RuleEdit:
        """Return the edit of the first `count` lines, and forget those."""
        lines = self._lines[: count * _LINE_FIELDS]
        del self._lines[: len(lines)]
        start, stop = lines[0], lines[-2]
        text = b"".join(self._kernel.text.read(start, stop))
        if len(text) < stop - start:
            raise file_changed_error(self._kernel.name)
        changed = with_masks(text, start, lines.tobytes(), self._with_mask)
        return RuleEdit(self._rule.name, Edit(start, stop, changed, self._action, times=count))


def _with_mask(layout: Layout, line: bytes, mask: int) -> bytes:
    return Instruction(line, Place(), 0, layout).with_mask(mask)
