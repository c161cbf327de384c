import re
from collections.abc import Iterable

from tracefix.rules._shared import SALVAGE, LineRule
from tracefix.rules.base import REPAIR, Dialect, Problem, RepairOptions
from tracefix.simulators import opcodes
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction, shape_of
from tracefix.trace.summaries import Shape

_SIGNED_NARROW = re.compile(r"\.S(8|16)\b")
_WIDTH = re.compile(r"\.U?(\d+)\b")


class MisalignedAccess(LineRule):
    """A local access is not aligned to a word, or an atomic crosses a 32-byte segment.

    The simulator works the width out from the opcode and takes `.S8` and `.S16` for 4 bytes, so a
    sound signed load of a byte can abort it.
    """

    name = "misaligned-access"
    repair = (
        "In the misaligned lines, rewrites `.S8` and `.S16` as `.U8` and `.U16`, which time the "
        "same. `--salvage` rounds other misaligned addresses down."
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        return filter(None, [_alignment_problem(shape)])

    def fix_line(self, line: Instruction, options: RepairOptions) -> Edit | None:
        if _alignment_problem(shape_of(line)) is None:
            return None
        if _SIGNED_NARROW.search(line.opcode):
            text = line.with_opcode(_SIGNED_NARROW.sub(r".U\1", line.opcode))
            return Edit.replacing(
                line, text, Action("made {count} narrow signed opcode{s} unsigned")
            )
        bits = _WIDTH.search(line.opcode)
        width = min(max(int(bits[1]) // 8, 1) if bits else 4, 32)
        step = 1 << (width - 1).bit_length()
        aligned = {lane: address - address % step for lane, address in line.addresses.items()}
        if not options.salvage or aligned == line.addresses:
            return None
        action = Action(
            "aligned the addresses of {count} line{s}", "they move by less than one access"
        )
        return Edit.replacing(line, line.with_addresses(aligned), action)


def _alignment_problem(shape: Shape) -> Problem | None:
    """Return the problem that the simulator has with the addresses of such a line, if any."""
    cure = REPAIR if _SIGNED_NARROW.search(shape.opcode) else SALVAGE
    generic = shape.base in opcodes.GENERIC_ACCESSES and shape.space == "local"
    if shape.off_word and (generic or shape.base in opcodes.LOCAL_ACCESSES):
        message = f"{shape.opcode} has a local address that is not aligned as the simulator needs"
        return Problem(message, cure=cure, cause="local-alignment")
    if shape.off_segment and shape.base in opcodes.GLOBAL_ATOMICS:
        message = f"{shape.opcode} crosses a 32-byte segment"
        return Problem(message, cure=cure, cause="atomic-alignment")
    return None
