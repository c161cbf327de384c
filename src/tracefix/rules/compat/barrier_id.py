from collections.abc import Iterable

from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.summaries import Shape
from tracefix.trace.tracers import tracer_of

_BARRIERS = 16


class BarrierId(BuiltInRule):
    """A barrier's id is 16 or more.

    Release 2.0 takes the first immediate to be the id. Older tracers wrote only the last immediate,
    which for `BAR id, count` is the count, so a valid older trace can abort it. Such a trace does
    not contain the id, so trace again with the 2.0 tracer.
    """

    name = "barrier-id"
    kind = "fit"
    example = """
        0200 ffffffff 0 BAR.SYNC 0 0 128          <- 128 is the thread count
    """
    causes = (
        Cause(
            "barrier-id", harmless(before("2.0")), fails(since("2.0"), "Named barrier id is 0~15")
        ),
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base != "BAR" or not shape.active:
            return
        first, second = shape.immediates
        is_in_register = shape.has_values and shape.destinations and second == 0
        barrier = shape.barrier_value if is_in_register else first
        if not 0 <= barrier < _BARRIERS:
            message = f"{shape.opcode} has the barrier id {barrier}"
            if not tracer_of(dialect.tracer_version, dialect.hopper).writes_barrier_id:
                message += ", because this tracer wrote the thread count in its place"
            yield Problem(message, cause="barrier-id")
