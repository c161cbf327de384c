from collections.abc import Iterable

from tracefix.rules.advice import SALVAGE
from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions
from tracefix.rules.built_in import LineRule
from tracefix.simulators import messages
from tracefix.simulators.opcodes import GENERIC_ACCESSES, GLOBAL_ATOMICS, LOCAL_ACCESSES
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, fails
from tracefix.trace import _scanner
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction, shape_of
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import Shape

_NARROW_SIGNED = lazy_pattern(r"\.S(8|16)\b")
_MAX_ALIGNMENT = 32
_MADE_UNSIGNED = Action("made {count} narrow signed opcode{s} unsigned")
_ALIGNED = Action(
    "aligned the addresses of {count} line{s}", "each address moves by less than one access"
)


class MisalignedAccess(LineRule):
    """A local access is not aligned to a word, or an atomic access crosses a 32-byte segment.

    The simulator derives the width from the opcode, and takes `.S8` and `.S16` to be 4 bytes wide.
    A valid signed load of one byte can therefore abort it.
    """

    name = "misaligned-access"
    example = """
        0010 00000001 1 R2 LDL.S8 1 R1 1 2 0x7f0012000003
    """
    repair = (
        "In the misaligned lines, rewrites `.S8` and `.S16` as `.U8` and `.U16`, which have the "
        "same timing. `--salvage` rounds other misaligned addresses down."
    )
    causes = (
        Cause(
            "local-alignment",
            fails(ALL_RELEASES, messages.assertion("localaddr % 4 == 0"), messages.LOCAL_WORD),
        ),
        Cause("atomic-alignment", fails(ALL_RELEASES, "block_address == line_size_based_tag_func")),
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if problem := _alignment_problem(shape):
            yield problem

    def fix_line(self, line: Instruction, options: RepairOptions) -> Edit | None:
        if _alignment_problem(shape_of(line)) is None:
            return None
        if _NARROW_SIGNED.search(line.opcode):
            text = line.with_opcode(_NARROW_SIGNED.sub(r".U\1", line.opcode))
            return Edit.replacing(line, text, _MADE_UNSIGNED)
        width = min(_scanner.access_width(line.opcode), _MAX_ALIGNMENT)
        alignment = 1 << (width - 1).bit_length()
        aligned = {lane: address - address % alignment for lane, address in line.addresses.items()}
        if not options.salvage or aligned == line.addresses:
            return None
        return Edit.replacing(line, line.with_addresses(aligned), _ALIGNED)


def _alignment_problem(shape: Shape) -> Problem | None:
    """Return the problem that the simulator has with the addresses of such a line, if any."""
    fix = REPAIR if _NARROW_SIGNED.search(shape.opcode) else SALVAGE
    is_generic_local = shape.base in GENERIC_ACCESSES and shape.space == "local"
    if shape.off_word and (is_generic_local or shape.base in LOCAL_ACCESSES):
        message = (
            f"{shape.opcode} has a local address that is not aligned as the simulator requires"
        )
        return Problem(message, fix=fix, cause="local-alignment")
    if shape.off_segment and shape.base in GLOBAL_ATOMICS:
        message = f"{shape.opcode} crosses a 32-byte segment"
        return Problem(message, fix=fix, cause="atomic-alignment")
    return None
