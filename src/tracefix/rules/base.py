"""The base class of all rules, and the types that its hooks take and return."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

from tracefix.findings import Severity
from tracefix.simulators.target import Target
from tracefix.trace.edit import Action, Edit
from tracefix.trace.folder import Folder
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import KernelList
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place, Shape, Warp
from tracefix.trace.trace_file import TraceFile

# The `fix` of a problem that a plain `tracefix repair` fixes. It is empty, and so is false: test
# for "has a fix" with `is not None`.
REPAIR = ""
RuleKind = Literal["damage", "fit", "warning", "note"]


class _ProblemFields(NamedTuple):
    message: str
    at: Place = Place()
    times: int = 1
    cure: str | None = None
    severity: Severity | None = None
    cause: str | None = None
    releases: tuple[str, ...] | None = None
    subject: str = ""
    file: str | None = None


class Problem(_ProblemFields):
    """One instance of what a rule looks for. A rule's problems in a file add up to one finding.

    Attributes:
        message: What is wrong, as a clause without a full stop.
        at: Where it is.
        times: How many instances this stands for.
        fix: The flags of the `tracefix repair` that fixes it: `REPAIR` if it needs no flag, and
            None if no repair does. `cure` is an older name for the same field.
        severity: Replaces the severity that follows from the rule's `kind`. With `--sim` and a
            `cause`, what that release does about the cause decides instead.
        cause: The name of a built-in `Cause`, which says what each release does about it.
        releases: The releases to which the cause applies here, if not all.
        subject: What it is about, such as an opcode, so that a finding can name the others too.
        file: The file that it belongs to, if a list's problem is not in the list itself.
    """

    __slots__ = ()

    def __new__(
        cls,
        message: str,
        at: Place = Place(),  # noqa: B008 (a Place is immutable)
        times: int = 1,
        cure: str | None = None,
        severity: Severity | None = None,
        cause: str | None = None,
        releases: tuple[str, ...] | str | None = None,
        subject: str = "",
        file: str | None = None,
        *,
        fix: str | None = None,
    ) -> Self:
        """Make a problem, with its fix under either name."""
        fix = cure if fix is None else fix
        releases = (releases,) if isinstance(releases, str) else releases
        return tuple.__new__(
            cls, (message, at, times, fix, severity, cause, releases, subject, file)
        )

    @property
    def fix(self) -> str | None:
        """The flags of the repair that fixes the problem."""
        return self.cure


class Dialect(NamedTuple):
    """Everything about a kernel that `check_shape` may depend on."""

    # The SM version in the header, such as 86.
    binary_version: int
    tracer_version: int
    # Whether each line starts with a source line number.
    lineinfo: bool
    # Whether the tracer of release 2.0 wrote the kernel, on whichever GPU.
    hopper: bool


@dataclass(frozen=True)
class RepairOptions:
    """The flags of `repair` that allow a fix to change what is simulated."""

    drop_after_exit: bool = False
    salvage: bool = False
    # The binary version to write into every header.
    relabel: int | None = None
    # Pairs of an opcode and its replacement.
    substitute: tuple[tuple[str, str], ...] = ()
    # Pairs of a binary version and the one to write in its place.
    relabel_pairs: tuple[tuple[int, int], ...] = ()
    # The binary version for a header whose values are unset. Its other values are inferred.
    infer_header: int | None = None
    # Pairs of a header key, such as "binary version", and its value.
    set_header: tuple[tuple[str, int], ...] = ()
    pad_odd_warps: bool = False
    # Whether `salvage` and `substitute` are turned off for a kernel with no error that needs them.
    only_errors: bool = False


class RefusedError(Exception):
    """A fix that was asked for cannot be made safely."""

    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(reason)
        self.rule = rule


class ListFix(NamedTuple):
    """A changed kernel list, how the report words the change, and its count."""

    listing: KernelList
    action: Action
    times: int = 1


class Rule:
    """A check, and optionally its fix. A subclass sets `name` and overrides the hooks it needs.

    The subclass's docstring is the rule's text: one sentence, and then the explanation. Rules run
    in worker processes, so they keep no state between kernels.
    """

    # Lower-case words joined by hyphens.
    name: ClassVar[str]
    # "damage" is an error. "fit" is for a valid trace that some release cannot run: a warning, or
    # an error under a `--sim` that fails on it. The other two are plain severities.
    kind: ClassVar[RuleKind] = "damage"
    # What `repair` does about it, in full sentences.
    repair: ClassVar[str] = "There is no repair."
    # Whether `check_warp` and `fix_warp` get every warp, or only those that are `unusual`.
    every_warp: ClassVar[bool] = True
    # Whether its error explains whatever else is wrong with the file, and so hides the rest.
    # Only such a rule may fix a kernel that is truncated or corrupt.
    stands_alone: ClassVar[bool] = False

    def __init__(self, target: Target) -> None:
        self.target = target

    @classmethod
    def summary(cls) -> str:
        """Return the first paragraph of the rule's text, on one line."""
        return " ".join(inspect.cleandoc(cls.__doc__ or cls.name).partition("\n\n")[0].split())

    @classmethod
    def explanation(cls) -> str:
        """Return the other paragraphs of the rule's text, each on one line."""
        paragraphs = inspect.cleandoc(cls.__doc__ or "").split("\n\n")[1:]
        return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        """Yield the problems of one warp. It is called during the scan, in file order."""
        return ()

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        """Yield the problems of all lines with this shape.

        The result is remembered across files, so it may depend only on the arguments and on
        `self.target`. The engine fills in each problem's place and count.
        """
        return ()

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        """Yield the problems of a grouped kernel, once it has been scanned to its end."""
        return ()

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        """Yield the problems of a raw kernel, once it has been read."""
        return ()

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        """Yield the problems of any kernel file: raw, grouped, corrupt or without a header."""
        return ()

    def check_list(self, listing: KernelList, folder: Folder) -> Iterable[Problem]:
        """Yield the problems of a kernel list, which may not exist, in its folder."""
        return ()

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        """Return whether to call `fix_kernel` and `fix_warp` on a kernel.

        `severity` is that of this rule's finding there, or None if it found nothing.
        """
        return severity == "error"

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        """Yield edits within a warp's lines, in order. It may be called twice for one warp.

        The warp's `insts` line is corrected from the edits' `removed` and `invented`.
        """
        return ()

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        """Yield edits anywhere in a kernel's text, in order."""
        return ()

    def fix_list(self, listing: KernelList, folder: Folder) -> ListFix | None:
        """Return the fixed version of a list in which this rule found an error, or None."""
        return None


def overrides(rule: Rule, hook: str) -> bool:
    """Return whether a rule has its own version of a hook."""
    return getattr(type(rule), hook) is not getattr(Rule, hook)
