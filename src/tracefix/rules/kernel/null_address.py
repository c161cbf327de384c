from collections.abc import Iterable

from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators.opcodes import GENERIC_ACCESSES, GLOBAL_ACCESSES
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, silently
from tracefix.trace.summaries import Shape


class NullAddress(BuiltInRule):
    """Every active lane of a global access has address 0.

    A tracer from 2022 wrote this for every load. The simulation runs, but its cache statistics
    come out as zero. The addresses cannot be recovered, so trace again with a newer tracer.
    """

    name = "null-address"
    example = """
        0010 ffffffff 1 R2 LDG.E 1 R4 4 1 0x0 0
    """
    causes = (Cause("null-address", silently(ALL_RELEASES, "runs, with wrong cache statistics")),)

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        is_generic = shape.base in GENERIC_ACCESSES and shape.space == "global"
        if shape.null and (is_generic or shape.base in GLOBAL_ACCESSES):
            yield Problem(
                f"every active lane of {shape.opcode} has address 0: "
                "trace again with a newer tracer",
                cause="null-address",
            )
