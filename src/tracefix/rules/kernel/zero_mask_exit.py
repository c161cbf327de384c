from collections.abc import Iterable

from tracefix.rules.base import Dialect, Problem, Rule
from tracefix.trace.summaries import Shape


class ZeroMaskExit(Rule):
    """An EXIT that no lane takes.

    This is normal: the guard of `@P0 EXIT` was false in every lane, and the simulator issues the
    line and retires nobody. It is noted because people who grep for EXIT suspect these first. It
    counts lines.
    """

    name = "zero-mask-exit"
    kind = "note"

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base == "EXIT" and not shape.active:
            yield Problem("an EXIT that no lane takes, which is normal")
