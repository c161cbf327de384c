from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators import messages
from tracefix.simulators.releases import before, between, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp

# The scanner counts a warp's groups only up to this number.
_MAX_COUNTED_GROUPS = 255
_LOWERED = Action("lowered the immediate of {count} DEPBAR{s}")


class DepbarRange(BuiltInRule):
    """A `DEPBAR` allows more pending groups than the warp has committed with `LDGDEPBAR`.

    The GPU then waits for nothing. Releases 1.3 and dev25 read before the start of their list of
    groups. It is not known what release 2.0 does.
    """

    name = "depbar-range"
    kind = "fit"
    example = """
        0020 ffffffff 0 LDGDEPBAR 0 0 0
        0030 ffffffff 0 DEPBAR.LE 0 0 2           <- only one group exists
    """
    repair = "Lowers the immediate to the number of groups, which also waits for nothing."
    causes = (
        Cause(
            "depbar",
            harmless(before("1.3") + since("2.0")),
            fails(between("1.3", before="2.0"), messages.SEGFAULT),
        ),
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        # The scanner stops counting groups at the immediate, so a valid DEPBAR has equal numbers.
        allowed, groups = shape.immediates[0], shape.tally
        is_counted = allowed < 0 or groups < _MAX_COUNTED_GROUPS
        if shape.base == "DEPBAR" and allowed != groups and is_counted:
            message = (
                f"{shape.opcode} allows {allowed} pending groups, but the warp has only {groups}"
            )
            yield Problem(message, fix=REPAIR, cause="depbar")

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if warp.damaged:
            return
        groups = 0
        for line in kernel.instructions(warp, b"DEPBAR"):
            if line.base == "LDGDEPBAR":
                groups += 1
            elif (
                line.base == "DEPBAR" and line.immediates and not 0 <= line.immediates[0] <= groups
            ):
                yield Edit.replacing(line, line.with_first_immediate(groups), _LOWERED)
