from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions
from tracefix.rules.built_in import LineRule
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, fails
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction, shape_of
from tracefix.trace.summaries import Shape

# These leave the memory pipeline without a writeback. Atomics are simulated as loads.
_NO_WRITEBACK = frozenset(["ST", "STG", "STL", "STS", "MEMBAR"])
_DROPPED = Action("dropped the destination register of {count} store or MEMBAR line{s}")


class StoreDestination(LineRule):
    """A store or a `MEMBAR` has a destination register.

    These instructions write no register, so the tracer never gives them one, but a generator may.
    The simulator reserves the register and never releases it, so the warp cannot end.
    """

    name = "store-destination"
    kind = "damage"
    example = """
        0010 ffffffff 1 R2 STG.E 1 R4 4 1 0x7f0020000000 4
    """
    repair = "Drops the destination register."
    causes = (Cause("no-writeback", fails(ALL_RELEASES, messages.DEADLOCK)),)

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if _is_faulty(shape):
            message = f"{shape.opcode} has a destination register, which is never written back"
            yield Problem(message, fix=REPAIR, cause="no-writeback", subject=shape.base)

    def fix_line(self, line: Instruction, options: RepairOptions) -> Edit | None:
        if not _is_faulty(shape_of(line)):
            return None
        return Edit.replacing(line, line.with_registers([], line.sources), _DROPPED)


def _is_faulty(shape: Shape) -> bool:
    return shape.destinations > 0 and shape.base in _NO_WRITEBACK
