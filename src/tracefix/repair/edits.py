"""A kernel's text with edits applied, and a count of what the edits change."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tracefix.results import Change
from tracefix.trace.containers import ContainerName
from tracefix.trace.containers.stream import ByteStream, gather, skip
from tracefix.trace.edit import Action, Edit


class RuleEdit(NamedTuple):
    """An edit, with the name of the rule that proposed it."""

    rule: str
    edit: Edit


Edits = Iterator[RuleEdit]


class OverlappingEditsError(Exception):
    """A fix gave edits that overlap or go backwards."""


class DerivedStream(ByteStream):
    """A text that is made from another as it is read, and can say how the two differ."""

    def __init__(self, source: ByteStream, container: ContainerName) -> None:
        super().__init__()
        self.source, self.container = source, container

    def edits(self) -> Iterator[Edit]:
        """Yield the edits that turn `source` into this text, in order."""
        raise NotImplementedError


class EditedStream(DerivedStream):
    """A text with edits applied as it is read. Neither the edits nor the result are stored."""

    def __init__(
        self,
        source: ByteStream,
        container: ContainerName,
        first_edits: Edits,
        make_edits: Callable[[], Edits],
    ) -> None:
        """The first reading uses `first_edits`, and each later one calls `make_edits`."""
        super().__init__(source, container)
        self._make_edits = make_edits
        self._first_edits: Edits | None = first_edits

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the edited text from an offset on."""
        return skip(gather(self._pieces()), start)

    def edits(self) -> Iterator[Edit]:
        """Yield the edits, by making them again."""
        return (edit for _, edit in self._make_edits())

    def _pieces(self) -> Iterator[bytes]:
        edits = self._first_edits or self._make_edits()
        self._first_edits = None
        # None once an edit has replaced everything up to the end.
        position: int | None = 0
        for rule, edit in edits:
            ends_before_start = edit.end is not None and edit.end < edit.start
            if position is None or edit.start < position or ends_before_start:
                raise OverlappingEditsError(f"the edits of {rule} overlap or are out of order")
            if edit.start > position:
                yield from self.source.read(position, edit.start)
            yield edit.text
            position = edit.end
        if position is not None:
            yield from self.source.read(position)


class ChangeCounter:
    """Adds up one file's edits by rule and action."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._changes: dict[tuple[str, Action], Change] = {}

    def counting(self, edits: Edits) -> Edits:
        """Yield the edits, and count each one whose action has words."""
        for rule_edit in edits:
            if rule_edit.edit.action.what:
                self._add(*rule_edit)
            yield rule_edit

    def _add(self, rule: str, edit: Edit) -> None:
        change = self._changes.get((rule, edit.action))
        if change is None:
            change = Change(rule, self._file, edit.action.what, 0, accuracy=edit.action.accuracy)
            self._changes[rule, edit.action] = change
        change.count += edit.times
        change.removed += edit.removed
        change.invented += edit.invented
        change.stores += edit.stores
        change.share = edit.share

    @property
    def changes(self) -> list[Change]:
        """The totals so far, in order of first appearance."""
        return list(self._changes.values())
