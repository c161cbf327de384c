"""Rules on barriers and asynchronous copies."""

from collections.abc import Iterable

from tracefix.rules.contract import REPAIR, Dialect, Problem, RepairOptions, Rule
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp

_BARRIERS = 16
# The scanner counts a warp's groups up to here.
_MOST_GROUPS = 255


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


class DepbarRange(Rule):
    """A `DEPBAR` lets more groups stay open than the warp has closed with `LDGDEPBAR`.

    The GPU then waits for nothing. Releases 1.3 and dev25 read before the start of their list of
    groups. What 2.0 does is not established.
    """

    name = "depbar-range"
    kind = "fit"
    repair = "Lowers the immediate to the number of groups, which also waits for nothing."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        allowed = shape.immediates[0]
        if (
            shape.base == "DEPBAR"
            and allowed != shape.tally
            and (allowed < 0 or shape.tally < _MOST_GROUPS)
        ):
            message = (
                f"{shape.opcode} lets {allowed} groups stay open, and the warp has {shape.tally}"
            )
            yield Problem(message, cure=REPAIR, cause="depbar")

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        groups = 0
        for line in () if warp.damaged else kernel.instructions(warp, b"DEPBAR"):
            groups += line.base == "LDGDEPBAR"
            if line.base == "DEPBAR" and line.immediates and not 0 <= line.immediates[0] <= groups:
                action = Action("lowered the immediate of {count} DEPBAR{s}")
                yield Edit.replacing(line, line.with_first_immediate(groups), action)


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


class MissingTrywait(Rule):
    """A replay region has no `TRYWAIT` to end it.

    The post-processor of release 2.0 deletes waits on mbarriers that it sees no arrival for, and
    looks only at the first address of each arrival. Only the raw file can restore them. If
    grouping again leaves this finding, nothing in the kernel arrives at that mbarrier and the wait
    was rightly dropped: go on with `--ignore missing-trywait`.
    """

    name = "missing-trywait"
    kind = "fit"
    repair = "Groups the kernel again, if its raw file is there."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base == "REPLAY_END" and not shape.tally:
            yield Problem("the replay region that ends here has no TRYWAIT", cause="no-trywait")
