from collections.abc import Iterable

from tracefix.rules._shared import (
    GRAMMAR_MARKS,
    body_of,
)
from tracefix.rules.base import Problem, Rule
from tracefix.trace.kernel import Kernel


class StatsMismatch(Rule):
    """A kernel has more or fewer instructions than the tracer counted.

    Lines were lost or edited, or the statistics file is from another run. `--drop-after-exit` and
    `--salvage` leave this warning behind, rightly. The LDGSTS lines that grouping drops are allowed
    for. Kernels from the 2.0 tracer that wait on mbarriers are not compared, since it drops
    spin-loop lines after counting them.
    """

    name = "stats-mismatch"
    kind = "warning"

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        row, body, layout = kernel.row, body_of(kernel), kernel.header.layout
        if not row or not row.lines or kernel.agrees_with_row():
            return
        if layout and layout.hopper and kernel.shapes(lambda shape: shape.base == "SYNCS"):
            return
        if GRAMMAR_MARKS.isdisjoint(body.anomalies):
            yield Problem(
                f"the tracer counted {row.lines:,} instructions and the file has "
                f"{body.warp_instructions:,}"
            )
