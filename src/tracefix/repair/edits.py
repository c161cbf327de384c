"""A text with edits applied, and an account of what they cost."""

from collections.abc import Callable, Iterable, Iterator

from tracefix.results import Change
from tracefix.trace.containers import ContainerName, stream
from tracefix.trace.containers.stream import ByteStream, skip
from tracefix.trace.edit import Action, Edit

# Each edit with the name of the rule that proposed it.
Edits = Iterator[tuple[str, Edit]]


class OverlappingEditsError(Exception):
    """A fix gave edits that overlap or go backwards."""


class EditedStream(ByteStream):
    """Nothing is stored: each reading asks `edits` for them again."""

    def __init__(
        self, source: ByteStream, edits: Callable[[], Edits], container: ContainerName
    ) -> None:
        super().__init__()
        self.container = container
        self._source, self._edits = source, edits

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        return skip(_gathered(self._pieces()), start)

    def _pieces(self) -> Iterator[bytes]:
        position: int | None = 0
        for rule, edit in self._edits():
            if position is None or not position <= edit.start <= (edit.end or edit.start):
                raise OverlappingEditsError(f"the edits of {rule} overlap or are out of order")
            if edit.start > position:
                yield from self._source.read(position, edit.start)
            yield edit.text
            position = edit.end
        if position is not None:
            yield from self._source.read(position)


def _gathered(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) >= stream.CHUNK:
            yield b"".join(held)
            held, size = [], 0
    yield b"".join(held)


class ChangeCounter:
    """Adds up one file's edits by rule and action."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._changes: dict[tuple[str, Action], Change] = {}

    def counting(self, edits: Edits) -> Edits:
        for rule, edit in edits:
            if edit.action.what:
                self._add(rule, edit)
            yield rule, edit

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
        return list(self._changes.values())
