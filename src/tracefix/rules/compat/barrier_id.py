from collections.abc import Iterable

from tracefix.rules.base import Dialect, Problem, Rule
from tracefix.trace.summaries import Shape

_BARRIERS = 16


class BarrierId(Rule):
    """A barrier's id is 16 or more.

    Release 2.0 takes the first immediate for the id. Tracers before it wrote only the last, which
    for `BAR id, count` is the count, so a sound older trace can abort it. The id is not in such a
    trace: trace again with the 2.0 tracer.
    """

    name = "barrier-id"
    kind = "fit"

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        first, second = shape.immediates
        from_register = shape.has_values and shape.destinations and second == 0
        barrier = shape.barrier_value if from_register else first
        if shape.base == "BAR" and shape.active and not 0 <= barrier < _BARRIERS:
            why = "" if dialect.hopper else "; this tracer wrote the thread count in its place"
            yield Problem(f"{shape.opcode} has the barrier id {barrier}{why}", cause="barrier-id")
