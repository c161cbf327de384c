from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules._line_edits import fix_lines
from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators.barriers import BARRIER_IDS, barrier_id_of, has_id_in_register
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction, shape_of
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp
from tracefix.trace.tracers import VERSION_WITH_VALUES, tracer_of

# The scanner keeps a barrier's register value only up to this number.
_SATURATED = 255
# If one register holds both, the thread count is in its upper half.
_COUNT_UNIT = 1 << 16
_REWRITTEN = Action("moved the id and thread count of {count} barrier{s} into the immediates")


class BarrierId(BuiltInRule):
    """Release 2.0 reads a barrier's id as 16 or more.

    It takes the first immediate to be the id. Older tracers wrote only the last immediate, which
    for `BAR id, count` is the count, so a valid older trace can abort it. Such a trace does not
    contain the id, so trace again with the 2.0 tracer.

    It also misreads most barriers whose id or count was in a register. If one register holds
    both, it takes all of the value for the id. The other forms can end in a `sync-deadlock`.
    """

    name = "barrier-id"
    kind = "fit"
    example = """
        0200 ffffffff 0 BAR.SYNC 0 0 128          <- 128 is the thread count
    """
    repair = (
        "For release 2.0, rewrites each barrier that it would misread into the immediate form, "
        "from the register values in the trace."
    )
    causes = (
        Cause(
            "barrier-id", harmless(before("2.0")), fails(since("2.0"), "Named barrier id is 0~15")
        ),
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base != "BAR" or not shape.active:
            return
        barrier = barrier_id_of(shape)
        if barrier in BARRIER_IDS:
            return
        message, fix = f"{shape.opcode} has the barrier id {barrier}", None
        if has_id_in_register(shape) and barrier == _SATURATED:
            message = f"{shape.opcode} has a barrier id of {barrier} or more"
            if shape.sources:
                message = f"{shape.opcode} has its barrier id and thread count in one register"
                fix = REPAIR
        elif not tracer_of(dialect.tracer_version, dialect.hopper).writes_barrier_id:
            message += ", because this tracer wrote the thread count in its place"
        elif shape.destinations and dialect.tracer_version < VERSION_WITH_VALUES:
            message += (
                ", which is its thread count. The id was in a register, and "
                "ALLOW_REG_VAL_TRACING=0 left out its value: trace again without that setting"
            )
        yield Problem(message, fix=fix, cause="barrier-id")

    def fixes_without_finding(self, options: RepairOptions) -> bool:
        return all(release.name in since("2.0") for release in self.target.releases)

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        reads_ids = self.fixes_without_finding(options)
        return (reads_ids or severity == "error") and bool(kernel.shapes(_is_misread))

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        return fix_lines(warp, kernel, _in_immediate_form, containing=b" BAR")


def _is_misread(shape: Shape) -> bool:
    """Return whether a barrier has register values that release 2.0 does not read as the GPU did.

    It reads only one such form correctly: the id in a register, with an immediate count.
    """
    if shape.base != "BAR" or not shape.has_values or shape.immediates[1]:
        return False
    return bool(shape.sources or (shape.destinations and not shape.immediates[0]))


def _in_immediate_form(line: Instruction) -> Edit | None:
    if not _is_misread(shape_of(line)):
        return None
    # A line without active lanes is rewritten too, so that all lines at its PC stay alike.
    barrier, count = _id_and_count(line) if line.mask else (0, 0)
    if barrier not in BARRIER_IDS:
        return None
    front, opcode, _ = line.with_registers([], []).partition(b" %b " % line.opcode.encode())
    return Edit.replacing(
        line, b"%b%b0 0 %d %d Val \n" % (front, opcode, barrier, count), _REWRITTEN
    )


def _id_and_count(line: Instruction) -> tuple[int, int]:
    """Return what a barrier's operands were. The tracer lists the id's register as a destination.

    A count of 0 stands for the whole thread block.
    """
    values = _values_of_first_lane(line)
    if not line.destinations:
        return next(iter(line.immediates), 0), values[0]
    if not line.sources:
        return values[0], 0
    if line.destinations[0] != line.sources[0]:
        return values[0], values[1]
    count, barrier = divmod(values[0], _COUNT_UNIT)
    return barrier, count


def _values_of_first_lane(line: Instruction) -> list[int]:
    """Return each register's value in the first active lane, destinations first."""
    lane = (line.mask & -line.mask).bit_length() - 1
    tokens, values = line.text.partition(b"Val")[2].split(), []
    for _ in (*line.destinations, *line.sources):
        size, *tokens = tokens
        values.append(int(tokens[lane if int(size) > 1 else 0], 16))
        tokens = tokens[int(size) :]
    return values
