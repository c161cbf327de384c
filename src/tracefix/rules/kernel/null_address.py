from collections.abc import Iterable

from tracefix.rules.base import Dialect, Problem, Rule
from tracefix.simulators import opcodes
from tracefix.trace.summaries import Shape


class NullAddress(Rule):
    """Every active lane of a global access has address 0.

    A tracer of 2022 wrote this for every load. The simulation runs, and its cache statistics come
    out as zero. The addresses are gone: trace again with a newer tracer.
    """

    name = "null-address"

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        generic = shape.base in opcodes.GENERIC_ACCESSES and shape.space == "global"
        if shape.null and (generic or shape.base in opcodes.GLOBAL_ACCESSES):
            message = (
                f"every active lane of {shape.opcode} has address 0: trace again with a newer "
                "tracer"
            )
            yield Problem(message, cause="null-address")
