from collections.abc import Iterable

from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.trace.summaries import Shape


class ZeroMaskExit(BuiltInRule):
    """An EXIT has no active lane.

    This is normal: the guard of `@P0 EXIT` was false in every lane, so the simulator issues the
    instruction and no lane exits. It is noted because people who grep for EXIT suspect these lines
    first. The finding counts lines.
    """

    name = "zero-mask-exit"
    kind = "note"
    example = """
        0010 00000000 0 EXIT 0 0
    """

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base == "EXIT" and not shape.active:
            yield Problem("this EXIT has no active lane, which is normal")
