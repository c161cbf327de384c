from collections.abc import Iterable

from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, harmless, silently
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp

_DROPPED = Action("dropped the shared-memory half of {count} LDGSTS pair{s}")


class DoubledLdgsts(BuiltInRule):
    """Both of the lines that the tracer writes for an `LDGSTS` are still in the grouped kernel.

    Grouping should drop the first, which has the shared-memory address. Upstream's post-processor
    kept it before September 2023, and still does in a trace with the lineinfo or core columns.
    """

    name = "doubled-ldgsts"
    kind = "fit"
    example = """
        0010 ffffffff 0 LDGSTS.E 2 R2 R4 4 1 0x400 4
        0010 ffffffff 0 LDGSTS.E 2 R2 R4 4 1 0x7f0000001000 4
    """
    repair = "Drops the first line of each pair."
    causes = (
        Cause(
            "doubled-ldgsts",
            harmless(before("1.3")),
            silently(since("1.3"), "loads twice, once from a shared-memory address"),
        ),
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.repeated and shape.active:
            message = "this LDGSTS repeats the line before it"
            yield Problem(message, fix=REPAIR, cause="doubled-ldgsts")

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if warp.damaged:
            return
        first: Instruction | None = None
        for line in kernel.instructions(warp, b"LDGSTS"):
            if first and (first.end, first.pc, first.mask) == (line.offset, line.pc, line.mask):
                yield Edit.removing(first, _DROPPED)
                first = None
            else:
                first = line if line.base == "LDGSTS" else None
