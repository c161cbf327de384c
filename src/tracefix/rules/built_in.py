"""The base classes of the built-in rules."""

from collections.abc import Iterable
from functools import partial
from typing import ClassVar, NamedTuple

from tracefix.rules._line_edits import fix_lines
from tracefix.rules.base import Problem, RepairOptions, Rule, RuleKind
from tracefix.rules.policy import Policy
from tracefix.simulators.symptoms import Cause
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp


class ExitMasks(NamedTuple):
    """A fix that gives some EXITs of a warp other masks."""

    # Pairs of an index in `Warp.exits` and the new mask, in order. There is at least one.
    masks: list[tuple[int, int]]
    # It is counted once for each pair.
    action: Action


class BuiltInRule(Rule):
    """A rule of ours, which also declares what the commands and the manual need to know.

    Unlike a plug-in's, its `check_warp` may be given part of a large file, where lines and offsets
    count from the part's start. With `every_warp = False` it must therefore use only the summary.
    It is then called only for the first of the warps that differ in nothing but their ids, lines
    and offsets, so those may decide where a problem is, but not whether there is one.
    """

    # A few faulty lines or file names, for `tracefix rules` and the manual.
    example: ClassVar[str]
    # What each release does about each way in which the fault occurs.
    causes: ClassVar[tuple[Cause, ...]] = ()
    policy: ClassVar[Policy] = Policy.NONE

    def may_apply(self, kernel: Kernel) -> bool:
        """Return whether the rule could find anything in a kernel with this `cache_key`.

        If not, it is not called for other such kernels. A `CACHEABLE` rule does not need this.
        """
        return True

    def check_config(self) -> Iterable[Problem]:
        """Yield the problems of the GPU configuration that do not depend on any trace."""
        return ()

    def fixes_without_finding(self, options: RepairOptions) -> bool:
        """Return whether `wants_fix` is also asked about kernels where the rule found nothing."""
        return False

    def new_exit_masks(self, warp: Warp, options: RepairOptions) -> ExitMasks | None:
        """Return what `fix_warp` does, if it only changes the masks of some of `warp.exits`.

        The answer is used, without calling `fix_warp`, for all warps with the same signature.
        """
        return None

    def revise(self, problem: Problem, kernel: Kernel) -> Problem:
        """Return a problem from `check_warp` as it stands once the whole kernel is known."""
        return problem


class LineRule(BuiltInRule):
    """A rule that finds its problems by shape, and fixes them one line at a time."""

    kind: ClassVar[RuleKind] = "fit"

    def fix_line(self, line: Instruction, options: RepairOptions) -> Edit | None:
        """Return the edit for a line, or None to leave it as it is."""
        raise NotImplementedError

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        """Yield the edits that `fix_line` gives for the warp's lines."""
        return fix_lines(warp, kernel, partial(self.fix_line, options=options))
