from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions, Rule
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp

# The scanner counts a warp's groups up to here.
_MAX_GROUPS = 255


class DepbarRange(Rule):
    """A `DEPBAR` lets more groups stay open than the warp has closed with `LDGDEPBAR`.

    The GPU then waits for nothing. Releases 1.3 and dev25 read before the start of their list of
    groups. What 2.0 does is not established.
    """

    name = "depbar-range"
    kind = "fit"
    repair = "Lowers the immediate to the number of groups, which also waits for nothing."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        allowed = shape.immediates[0]
        if (
            shape.base == "DEPBAR"
            and allowed != shape.tally
            and (allowed < 0 or shape.tally < _MAX_GROUPS)
        ):
            message = (
                f"{shape.opcode} lets {allowed} groups stay open, and the warp has {shape.tally}"
            )
            yield Problem(message, cure=REPAIR, cause="depbar")

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        groups = 0
        for line in () if warp.damaged else kernel.instructions(warp, b"DEPBAR"):
            groups += line.base == "LDGDEPBAR"
            if line.base == "DEPBAR" and line.immediates and not 0 <= line.immediates[0] <= groups:
                action = Action("lowered the immediate of {count} DEPBAR{s}")
                yield Edit.replacing(line, line.with_first_immediate(groups), action)
