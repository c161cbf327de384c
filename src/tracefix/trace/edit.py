"""A proposed change to a kernel's text. Rules propose; one writer applies."""

from typing import NamedTuple

from tracefix.trace.containers import ContainerName
from tracefix.trace.instruction import Instruction


class Action(NamedTuple):
    """How the report words a change. `what` may hold `{count}`, and `{s}` for its plural."""

    what: str
    # What it does to the simulation's results. Empty if nothing.
    accuracy: str = ""


class Edit(NamedTuple):
    """Replace the bytes from `start` to `end` (None: the end of the text) with `text`."""

    start: int
    end: int | None
    text: bytes = b""
    action: Action = Action("made {count} edit{s}")
    # What this edit adds to the action's count.
    times: int = 1
    # Instruction lines. In a warp's fix, `insts` is recounted from these two.
    removed: int = 0
    invented: int = 0
    # Stores that some lane no longer makes.
    stores: int = 0
    # The share of the kernel's blocks that is left.
    share: float | None = None
    # On a kernel's first edit: write the result in this container.
    container: ContainerName | None = None

    @classmethod
    def replacing(cls, line: Instruction, text: bytes, action: Action) -> "Edit":
        return cls(line.offset, line.end, text, action)

    @classmethod
    def removing(cls, line: Instruction, action: Action) -> "Edit":
        return cls(line.offset, line.end, b"", action, removed=1)
