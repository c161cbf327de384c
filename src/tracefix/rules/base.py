"""What a rule is. Ours and plug-ins alike subclass `Rule` and override the hooks they need."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from tracefix.findings import Severity
from tracefix.simulators.target import Target
from tracefix.trace.edit import Action, Edit
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place, Shape, Warp
from tracefix.trace.trace_file import TraceFile

# `Problem.cure` for what plain `tracefix repair` mends.
REPAIR = ""


class Problem(NamedTuple):
    """One instance of what a rule looks for. A file's problems add up to one finding."""

    message: str
    at: Place = Place()
    times: int = 1
    # The flags of the `tracefix repair` that mends it. None if none does.
    cure: str | None = None
    # In place of the rule's own.
    severity: Severity | None = None
    # A key of `simulators.symptoms.CAUSES`, and the releases to which it applies here.
    cause: str | None = None
    releases: tuple[str, ...] | None = None
    # What it is about, such as an opcode, so that a finding can name the others too.
    subject: str = ""
    # For the problems of a list that belong to another file.
    file: str | None = None


class Dialect(NamedTuple):
    """All of a kernel that `check_shape` may depend on, since its answers are remembered."""

    binary_version: int
    tracer_version: int
    lineinfo: bool
    # Written by the 2.0 tracer.
    hopper: bool


@dataclass(frozen=True)
class RepairOptions:
    """What the user has allowed."""

    drop_after_exit: bool = False
    salvage: bool = False
    relabel: int | None = None
    substitute: tuple[tuple[str, str], ...] = ()


class RefusedError(Exception):
    """A fix that was asked for cannot be made safely. The message says why."""


class ListFix(NamedTuple):
    listing: KernelList
    action: Action
    times: int = 1


class Rule:
    """The docstring is the rule's text: one sentence, then the explanation."""

    name: ClassVar[str]
    # Damage is an error. A fit rule is a warning, or an error on a chosen release that trips.
    kind: ClassVar[Literal["damage", "fit", "warning", "note"]] = "damage"
    # What `repair` does about it.
    repair: ClassVar[str] = "Nothing."
    # Whether `check_warp` and `fix_warp` get every warp, or only those that are not as usual:
    # miscounted, damaged, shorter than two lines, or not ending with each lane's one EXIT.
    every_warp: ClassVar[bool] = True
    # An error from such a rule explains whatever else is wrong with the file, and hides it.
    stands_alone: ClassVar[bool] = False

    def __init__(self, target: Target) -> None:
        self.target = target

    @classmethod
    def summary(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or cls.name).partition("\n\n")[0].split())

    @classmethod
    def explanation(cls) -> str:
        paragraphs = inspect.cleandoc(cls.__doc__ or "").split("\n\n")[1:]
        return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        return ()

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        """Once for each distinct shape. Its lines are counted and placed for you."""
        return ()

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        """After the last warp of a grouped kernel."""
        return ()

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        return ()

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        """For raw and grouped kernels, even if the header is unusable."""
        return ()

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        return ()

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        """Whether to call the fixes on a kernel in which this rule found that, or nothing."""
        return severity == "error"

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        """Edits within the warp's lines, in order. It may be asked twice."""
        return ()

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        """Edits anywhere in the text, in order."""
        return ()

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        return None
