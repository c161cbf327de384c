from collections.abc import Iterable

from tracefix.rules.advice import SALVAGE
from tracefix.rules.base import Dialect, Problem, RepairOptions
from tracefix.rules.built_in import LineRule
from tracefix.simulators import messages
from tracefix.simulators.opcodes import GENERIC_ACCESSES, GLOBAL_ACCESSES, LOCAL_ACCESSES
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, fails, may_fail
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction, shape_of
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import Shape

# The simulator takes the first such modifier for the number of bits that each lane accesses.
_BITS = lazy_pattern(r"\.U?(\d+)(?=\.|$)")
_SUPPORTED_BYTES = (1, 2, 4, 8, 16)
_COALESCED = GLOBAL_ACCESSES | LOCAL_ACCESSES | {"LDGSTS"}
_SHARED_ACCESSES = frozenset(["LDS", "LDSM", "STS", "ATOMS"])
_RESIZED = Action(
    "changed the access width of {count} line{s}", "those lines access another number of bytes"
)


class AccessWidth(LineRule):
    """A global or local access is not 1, 2, 4, 8 or 16 bytes wide.

    The simulator takes the width from the opcode's first number, and cannot coalesce any other.
    Blackwell GPUs have 256-bit loads and stores. Shared memory allows any width of a byte or more.
    """

    name = "access-width"
    kind = "damage"
    example = """
        0010 ffffffff 1 R2 LDG.E.ENL2.256 1 R4 32 1 0x7f0020000000 32
    """
    repair = (
        "`--salvage` writes the next smaller width that is supported into the opcode, and at least "
        "8 bits. An aligned 256-bit access then still touches the same 32-byte sectors."
    )
    causes = (
        Cause(
            "uncoalesced-width",
            may_fail(
                ALL_RELEASES,
                messages.assertion("sector_mask.count() == 1"),
                messages.assertion("datasize % 4 == 0"),
                messages.assertion("num_accesses <= MAX_ACCESSES_PER_INSN_PER_THREAD"),
                messages.assertion("e != m_extra_mf_fields.end()"),
                otherwise="simulates the access at address 0",
            ),
        ),
        Cause("sub-byte-width", fails(ALL_RELEASES, messages.assertion("data_size > 0"))),
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if cause := _cause(shape):
            message = (
                f"{shape.opcode} accesses {_bits(shape.opcode)} bits in each lane, but the "
                "simulator supports only 8, 16, 32, 64 and 128"
            )
            yield Problem(message, fix=SALVAGE, cause=cause, subject=shape.opcode)

    def fix_line(self, line: Instruction, options: RepairOptions) -> Edit | None:
        match = _BITS.search(line.opcode)
        if not (options.salvage and match):
            return None
        # Lines that the simulator would not coalesce change too, so that those of a PC stay alike.
        if not _cause(shape_of(line)._replace(active=True, space="global")):
            return None
        bits = max((8 * size for size in _SUPPORTED_BYTES if 8 * size <= int(match[1])), default=8)
        opcode = f"{line.opcode[: match.start(1)]}{bits}{line.opcode[match.end(1) :]}"
        return Edit.replacing(line, line.with_opcode(opcode), _RESIZED)


def _bits(opcode: str) -> int:
    match = _BITS.search(opcode)
    return int(match[1]) if match else 32


def _cause(shape: Shape) -> str | None:
    """Return why the simulator fails on the width of such a line, or None if it does not."""
    size = _bits(shape.opcode) // 8
    if size in _SUPPORTED_BYTES or shape.mode == "none":
        return None
    is_generic = shape.base in GENERIC_ACCESSES
    if not size and (is_generic or shape.base in _COALESCED | _SHARED_ACCESSES):
        return "sub-byte-width"
    is_coalesced = shape.space != "shared" if is_generic else shape.base in _COALESCED
    return "uncoalesced-width" if is_coalesced and shape.active else None
