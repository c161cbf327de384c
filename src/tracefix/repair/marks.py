"""Marking a kernel whose repair alters what is simulated, so that the change stays visible."""

from collections.abc import Iterator, Sequence

from tracefix.repair.edits import DerivedStream
from tracefix.repair.workspace import Revision
from tracefix.rules.registry import BUILT_IN
from tracefix.rules.salvage import SalvagedRule
from tracefix.trace.containers.stream import ByteStream, skip
from tracefix.trace.edit import Action, Edit
from tracefix.trace.header import Header, read_header
from tracefix.trace.header_notes import CHANGES, as_item, read_note, with_note

_SALVAGED = "salvaged"
_BUILT_IN_RULES = {rule.name for rule in BUILT_IN}
_SALVAGING_RULES = {rule.name for rule in BUILT_IN if issubclass(rule, SalvagedRule)}


def mark_for(rule: str, action: Action, changes_line_count: bool) -> str | None:
    """Return the mark that a rule's action leaves, or None if it only restates what the GPU did."""
    if rule in _SALVAGING_RULES:
        return _SALVAGED
    # Only of a built-in rule is it known that the lines it drops or adds make no difference.
    if action.accuracy or (changes_line_count and rule not in _BUILT_IN_RULES):
        return as_item(action) or rule
    return None


def missing_marks(start: Revision, final: Revision) -> list[str]:
    """Return the marks that a repaired kernel should have, and does not have yet."""
    # Only a salvage lets grouping skip raw lines.
    marks: list[str | None] = [_SALVAGED for change in start.changes if change.removed]
    for change in final.changes[len(start.changes) :]:
        action = Action(change.template, change.accuracy)
        marks.append(mark_for(change.rule, action, bool(change.removed or change.invented)))
    if not marks:
        return []
    present = read_note(final.file.header, CHANGES)
    return [mark for mark in dict.fromkeys(marks) if mark and mark not in present]


class MarkedStream(DerivedStream):
    """A kernel's text, with more marks in its header."""

    def __init__(self, source: ByteStream, marks: Sequence[str]) -> None:
        super().__init__(source, source.container)
        self._marks = marks

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the marked text from an offset on."""
        return skip(self._marked_chunks(), start)

    def edits(self) -> Iterator[Edit]:
        """Yield the one edit, which replaces the header."""
        header, _ = read_header(self.source.chunks())
        yield Edit(0, len(header.text), self._marked(header))

    def _marked_chunks(self) -> Iterator[bytes]:
        chunks = self.source.chunks()
        header, head = read_header(chunks)
        yield self._marked(header) + head[len(header.text) :]
        yield from chunks

    def _marked(self, header: Header) -> bytes:
        marks = list(dict.fromkeys([*read_note(header, CHANGES), *self._marks]))
        return with_note(header.text, CHANGES, marks)
