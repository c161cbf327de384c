"""A kernel's instruction mix, and the part of it that only waits."""

from collections import Counter
from functools import lru_cache

from tracefix.simulators.opcodes import INSTRUCTION_CLASSES, instruction_class
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import decode_shape, line_count_of

# The floating-point opcodes that go to slower units than the rest: special functions and FP64.
_SLOW_FLOAT = ("MUFU",), ("DADD", "DMUL", "DFMA", "DSET", "DSETP", "DMNMX")


@lru_cache(maxsize=1 << 15)
def _class_of(shape_key: bytes) -> str:
    return instruction_class(decode_shape(shape_key).base)


def instruction_mix(kernel: Kernel) -> dict[str, int]:
    """Return the number of warp instructions in each class."""
    body, mix = kernel.body, dict.fromkeys(INSTRUCTION_CLASSES, 0)
    for name, lines in zip(map(_class_of, body.shapes), body.lines_by_shape(), strict=True):
        mix[name] += lines
    # Replay markers have shapes like any other line, but are not instructions.
    mix[instruction_class("REPLAY_START")] -= body.replay_markers
    return mix


def mix_by_speed(kernel: Kernel) -> tuple[int, ...]:
    """Return the counts of `instruction_mix`, with the slow floating-point opcodes apart."""
    mix = instruction_mix(kernel)
    by_base: Counter[str] = Counter()
    for key, use in kernel.body.shapes.items():
        by_base[decode_shape(key).base] += line_count_of(use)
    slow = [sum(by_base[base] for base in bases) for bases in _SLOW_FLOAT]
    mix["float"] -= sum(slow)
    return *mix.values(), *slow


def polling_instructions(kernel: Kernel) -> int:
    """Return the number of warp instructions in loops that poll an mbarrier.

    These are the tests of an mbarrier's phase, the sleeps between them, and one branch for each
    TRYWAIT. All of them are in the class "control".
    """
    if not kernel.body.may_have_opcode(b"SYNCS"):
        return 0
    waits = trywaits = branches = 0
    for key, use in kernel.body.shapes.items():
        shape = decode_shape(key)
        if shape.opcode.startswith(("SYNCS.PHASECHK", "NANOSLEEP.SYNCS")):
            waits += line_count_of(use)
            trywaits += line_count_of(use) if "TRYWAIT" in shape.opcode else 0
        elif shape.base == "BRA":
            branches += line_count_of(use)
    return waits + min(trywaits, branches)
