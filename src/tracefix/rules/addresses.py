"""Rules on the addresses of memory instructions."""

import re
from collections.abc import Iterable

from tracefix.rules.common import DROP_BROKEN, SALVAGE, LineRule, marked
from tracefix.rules.contract import REPAIR, Dialect, Problem, RepairOptions, Rule
from tracefix.simulators import opcodes
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction, shape_of
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape

_MARKS = {
    "address-mode": ("expected address mode 0, 1 or 2, found {}", "address-mode"),
    "address": ("the addresses do not match the mask and the mode, at {}", "address-count"),
    "tma": ("the TMA form breaks off at {}", "address-mode"),
}
_OLD_TRACER = "; tracers up to the 1.2 tag wrote the addresses of lanes that were predicated off"
_SIGNED_NARROW = re.compile(r"\.S(8|16)\b")
_WIDTH = re.compile(r"\.U?(\d+)\b")


class BadAddresses(Rule):
    """A memory instruction's addresses do not fit its mask, or it has none.

    The simulator takes missing steps for 0 and says nothing. Tracers up to the 1.2 tag listed
    the addresses of lanes that the predicate had turned off; in a trace of version 3 or older,
    surplus addresses and a stride over a mask with gaps are therefore a warning.
    """

    name = "bad-addresses"
    repair = "`--drop-broken` takes the kernel off the list."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.mode == "none" and opcodes.address_need(shape.base) == "required":
            message = f"{shape.opcode} has width 0 and no addresses"
            yield Problem(message, cure=DROP_BROKEN, cause="no-addresses")
        elif shape.gapped:
            yield _mismatch("a stride cannot describe a mask with gaps", dialect.tracer_version)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        yield from marked(kernel, _MARKS, DROP_BROKEN)
        # A fork may append numbers to every line, so lines without addresses set the standard.
        usual, listed = kernel.tail_lengths()
        if listed <= usual or not usual or kernel.header.has_fork_fields:
            return
        for shape, use in kernel.shapes(lambda shape: shape.lists_addresses):
            if shape.numbers not in usual:
                more = "more" if shape.numbers > max(usual) else "fewer"
                problem = _mismatch(
                    f"{more} addresses than the mask has lanes", kernel.header.tracer_version
                )
                yield problem._replace(at=use.place, times=use.lines)


def _mismatch(message: str, tracer_version: int) -> Problem:
    if tracer_version <= 3:
        return Problem(message + _OLD_TRACER, severity="warning")
    return Problem(message, cure=DROP_BROKEN, cause="address-count")


class NullAddress(Rule):
    """Every active lane of a global access has address 0.

    A tracer of 2022 wrote this for every load. The simulation runs, and its cache statistics come
    out as zero. The addresses are gone: trace again with a newer tracer.
    """

    name = "null-address"

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        generic = shape.base in opcodes.GENERIC_ACCESSES and shape.space == "global"
        if shape.null and (generic or shape.base in opcodes.GLOBAL_ACCESSES):
            message = (
                f"every active lane of {shape.opcode} has address 0: trace again with a newer "
                "tracer"
            )
            yield Problem(message, cause="null-address")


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
