from collections.abc import Iterable, Iterator

from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.simulators import messages
from tracefix.simulators.releases import before, between, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import Shape, Warp

# The scanner counts a warp's groups only up to this number.
_MAX_COUNTED_GROUPS = 255
_LOWERED = Action("lowered the immediate of {count} DEPBAR{s}")
_WARPGROUP_WAIT = "WARPGROUP.DEPBAR"
# A wait that allows at most one group is in range whenever an LDGDEPBAR has closed one.
_WARPGROUP_WAIT_FOR_SEVERAL = lazy_pattern(rb"WARPGROUP\.DEPBAR\S* \d (?:[A-Z]\w* )*0 (?![01] )")
# The other lines that close a group in release 2.0: that of bulk stores, and a GMMA that commits.
_OTHER_GROUP = lazy_pattern(rb"UTMACMDFLUSH|GMMA\S* \d (?:[A-Z]\w* )*1 ")


class DepbarRange(BuiltInRule):
    """A `DEPBAR` allows more pending groups than the warp has committed with `LDGDEPBAR`.

    The GPU then waits for nothing. Releases 1.3 and dev25 read before the start of their list of
    groups. Release 2.0 has groups of bulk stores and of GMMAs too, and does the same only if an
    `LDGDEPBAR` closed the last group. It treats `WARPGROUP.DEPBAR` in the same way.
    """

    name = "depbar-range"
    kind = "fit"
    example = """
        0020 ffffffff 0 LDGDEPBAR 0 0 0
        0030 ffffffff 0 DEPBAR.LE 0 0 2           <- only one group exists
    """
    repair = "Lowers the immediate to the number of groups, which also waits for nothing."
    causes = (
        Cause("depbar", harmless(before("1.3")), fails(since("1.3"), messages.SEGFAULT)),
        Cause(
            "depbar-other-group",
            harmless(before("1.3") + since("2.0")),
            fails(between("1.3", before="2.0"), messages.SEGFAULT),
        ),
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        # Only the 2.0 tracer's kernels can close other groups, which `check_kernel` looks for.
        if _is_out_of_range(shape) and not (shape.tally and dialect.hopper):
            cause = "depbar" if shape.tally else "depbar-other-group"
            message = _message(shape.opcode, shape.immediates[0], shape.tally)
            yield Problem(message, fix=REPAIR, cause=cause)

    def may_apply(self, kernel: Kernel) -> bool:
        return kernel.layout.hopper and "LDGDEPBAR" in kernel.base_opcodes()

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        if not (self.may_apply(kernel) and _needs_lines(kernel)):
            return
        for warp in kernel.warps():
            for line, groups, is_last_group in _waits_out_of_range(warp, kernel):
                if groups:
                    yield Problem(
                        _message(line.opcode, line.immediates[0], groups),
                        line.place,
                        fix=REPAIR,
                        cause="depbar" if is_last_group else "depbar-other-group",
                    )

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        # A wait for another kind of group is right as it is, for a release that has such groups.
        has_other_groups = all(release.name in since("2.0") for release in self.target.releases)
        for line, groups, is_last_group in _waits_out_of_range(warp, kernel):
            if is_last_group or not has_other_groups:
                yield Edit.replacing(line, line.with_first_immediate(groups), _LOWERED)


def _message(opcode: str, allowed: int, groups: int) -> str:
    return f"{opcode} allows {allowed} pending groups, but the warp has only {groups}"


def _is_out_of_range(shape: Shape) -> bool:
    # The scanner stops counting groups at the immediate, so a valid DEPBAR has equal numbers.
    allowed, groups = shape.immediates[0], shape.tally
    is_counted = allowed < 0 or groups < _MAX_COUNTED_GROUPS
    return shape.base == "DEPBAR" and allowed != groups and is_counted


def _needs_lines(kernel: Kernel) -> bool:
    """Return whether some wait may be out of range, in a kernel that has an LDGDEPBAR."""
    shapes = [shape for shape, _ in kernel.shapes(lambda shape: "DEPBAR" in shape.opcode)]
    if any(shape.tally and _is_out_of_range(shape) for shape in shapes):
        return True
    # A shape does not have the immediate of a WARPGROUP.DEPBAR.
    return any(shape.opcode.startswith(_WARPGROUP_WAIT) for shape in shapes) and any(
        _WARPGROUP_WAIT_FOR_SEVERAL.search(piece) for _, piece in kernel.text.line_chunks(0)
    )


def _waits_out_of_range(warp: Warp, kernel: Kernel) -> Iterator[tuple[Instruction, int, bool]]:
    """Yield each such wait, the number of LDGDEPBARs, and whether one closed the last group."""
    if warp.damaged:
        return
    groups, searched_to, is_last_group = 0, warp.start, False
    for line in kernel.instructions(warp, b"DEPBAR"):
        is_wait = line.base == "DEPBAR" or line.opcode.startswith(_WARPGROUP_WAIT)
        if line.base == "LDGDEPBAR":
            groups, searched_to, is_last_group = groups + 1, line.end, True
        elif is_wait and line.immediates and not 0 <= line.immediates[0] <= groups:
            if is_last_group and kernel.layout.hopper:
                between_them = kernel.text.line_chunks(searched_to, line.offset)
                is_last_group = not any(_OTHER_GROUP.search(piece) for _, piece in between_them)
                searched_to = line.end
            if is_last_group or line.base == "DEPBAR":
                yield line, groups, is_last_group
