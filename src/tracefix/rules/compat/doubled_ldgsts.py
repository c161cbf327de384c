from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions, Rule
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp


class DoubledLdgsts(Rule):
    """Both of the lines that the tracer writes for an `LDGSTS` are still there.

    Grouping should drop the first, which has the shared address. Upstream's post-processor kept it
    before September 2023, and still does in a trace with the lineinfo or core columns.
    """

    name = "doubled-ldgsts"
    kind = "fit"
    repair = "Drops the first line of each pair."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.repeated and shape.active:
            yield Problem(
                "this LDGSTS repeats the line before it", cure=REPAIR, cause="doubled-ldgsts"
            )

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        first: Instruction | None = None
        for line in () if warp.damaged else kernel.instructions(warp, b"LDGSTS"):
            if first and (first.end, first.pc, first.mask) == (line.offset, line.pc, line.mask):
                yield Edit.removing(
                    first, Action("dropped the shared half of {count} LDGSTS pair{s}")
                )
                first = None
            else:
                first = line if line.base == "LDGSTS" else None
