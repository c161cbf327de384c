"""A kernel's instruction mix, and the part of it that only waits."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from tracefix.simulators.opcodes import INSTRUCTION_CLASSES, instruction_class
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Body, Shape, decode_shape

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
    for shape, lines in _lines_of_each_shape(kernel.body):
        by_base[shape.base] += lines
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
    for shape, lines in _lines_of_each_shape(kernel.body):
        if shape.opcode.startswith(("SYNCS.PHASECHK", "NANOSLEEP.SYNCS")):
            waits += lines
            trywaits += lines if "TRYWAIT" in shape.opcode else 0
        elif shape.base == "BRA":
            branches += lines
    return waits + min(trywaits, branches)


def _lines_of_each_shape(body: Body) -> Iterator[tuple[Shape, int]]:
    return zip(map(decode_shape, body.shapes), body.lines_by_shape(), strict=True)
