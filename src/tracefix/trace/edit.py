"""A proposed change to a kernel's text. Rules propose edits, and `repair.edits` applies them."""

from typing import NamedTuple

from tracefix.trace.containers import ContainerName
from tracefix.trace.instruction import Instruction


class Action(NamedTuple):
    """How the report describes a kind of change. Edits with the same action are added up."""

    # What was done, such as "dropped {count} line{s}". `{s}` is "s" unless the count is 1.
    what: str
    # How the change affects the simulation's results. Empty if it does not.
    accuracy: str = ""


class Edit(NamedTuple):
    """The replacement of a range of a kernel's text."""

    # The offset of the first byte to replace, in the text after any decompression.
    start: int
    # The offset after the last byte to replace, or None for the end of the text.
    end: int | None
    # What takes the range's place.
    text: bytes = b""
    # How the report describes the edit.
    action: Action = Action("made {count} edit{s}")
    # How much this edit adds to the action's count.
    times: int = 1
    # The numbers of instruction lines that the edit removes and adds. For the edits of `fix_warp`,
    # the warp's `insts` line is updated from these.
    removed: int = 0
    invented: int = 0
    # The number of store instructions that some lane no longer executes.
    stores: int = 0
    # The fraction of the kernel's thread blocks that remains, if the edit drops some.
    share: float | None = None
    # The container in which to write the result. It is read only from a kernel's first edit.
    container: ContainerName | None = None

    @classmethod
    def replacing(cls, line: Instruction, text: bytes, action: Action) -> "Edit":
        """Return an edit that replaces an instruction line with `text`, which ends in a newline."""
        return cls(line.offset, line.end, text, action)

    @classmethod
    def removing(cls, line: Instruction, action: Action) -> "Edit":
        """Return an edit that removes an instruction line."""
        return cls(line.offset, line.end, b"", action, removed=1)
