"""Changing the masks of many EXITs in one edit, without asking a rule about each warp."""

from collections.abc import Callable
from functools import lru_cache

from tracefix.repair.edits import Edits, RuleEdit
from tracefix.rules.base import RepairOptions
from tracefix.rules.built_in import BuiltInRule, ExitMasks
from tracefix.trace._scanner import WarpBatch
from tracefix.trace.containers import stream
from tracefix.trace.edit import Action, Edit
from tracefix.trace.header import Layout
from tracefix.trace.instruction import Instruction
from tracefix.trace.interning import MAX_SIGNATURES
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, Warp, decode_warp


class MaskBatcher:
    """Makes one rule's `new_exit_masks` into edits that each cover about a chunk of text."""

    def __init__(self, rule: BuiltInRule, kernel: Kernel, options: RepairOptions) -> None:
        self._rule, self._kernel, self._options = rule, kernel, options
        self._fixes: dict[bytes, ExitMasks | None] = {}
        # The lines of the next edit, each as its offset, its end and its new mask.
        self._lines: list[tuple[int, int, int]] = []
        self._action = Action("")

    def edits(self, edits_of: Callable[[Warp], Edits]) -> Edits:
        """Yield the edits of all unusual warps. `edits_of` is asked for those that need more."""
        for batch in self._kernel.unusual_warps():
            if len(self._fixes) > MAX_SIGNATURES:
                self._fixes.clear()
            for index, signature in enumerate(batch.signatures()):
                fix = self._fix_of(batch, index, signature)
                exits = batch.exit_lines(index) if fix else None
                if fix is None or exits is None:
                    yield from self._flush()
                    yield from edits_of(decode_warp(batch[index]))
                    continue
                for position, mask in fix.masks:
                    offset, end = exits[position]
                    if not self._can_extend(end, fix.action):
                        yield from self._flush()
                        self._action = fix.action
                    self._lines.append((offset, end, mask))
        yield from self._flush()

    def _fix_of(self, batch: WarpBatch, index: int, signature: bytes) -> ExitMasks | None:
        if signature not in self._fixes:
            warp = decode_warp(batch[index])
            self._fixes[signature] = self._rule.new_exit_masks(warp, self._options)
        return self._fixes[signature]

    def _can_extend(self, end: int, action: Action) -> bool:
        lines = self._lines
        return bool(lines) and end - lines[0][0] <= stream.CHUNK and action is self._action

    def _flush(self) -> Edits:
        """Yield one edit for the lines that have been collected, if there are any."""
        if not self._lines:
            return
        lines, self._lines = self._lines, []
        start, stop = lines[0][0], lines[-1][1]
        text, layout = b"".join(self._kernel.text.read(start, stop)), self._kernel.layout
        pieces, done, view = [], 0, memoryview(text)
        for offset, end, mask in lines:
            line = _with_mask(text[offset - start : end - start], mask, layout)
            pieces += [view[done : offset - start], memoryview(line)]
            done = end - start
        edit = Edit(start, stop, b"".join(pieces), self._action, times=len(lines))
        yield RuleEdit(self._rule.name, edit)


# A kernel has few EXITs, so the same lines come again and again.
@lru_cache(maxsize=256)
def _with_mask(line: bytes, mask: int, layout: Layout) -> bytes:
    return Instruction(line, Place(), 0, layout).with_mask(mask)
