"""The base classes of the built-in rules."""

from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from tracefix.rules._shared import fix_lines
from tracefix.rules.base import Problem, RepairOptions, Rule, RuleKind
from tracefix.rules.policy import Policy
from tracefix.simulators.symptoms import Cause
from tracefix.trace.edit import Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp


class BuiltInRule(Rule):
    """A rule of ours, which also declares what the commands and the manual need to know.

    Unlike a plug-in's, its `check_warp` may be given part of a large file, where lines and offsets
    count from the part's start. With `every_warp = False` it must therefore use only the summary.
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
