from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.trace.kernel import Kernel
from tracefix.trace.pc_table import PcUse, instruction_bytes, summarise_pcs
from tracefix.trace.summaries import Place

# Damage is rare. With more irregular instructions than this, the PCs are not those of one function.
_MAX_IRREGULAR = 64
# For each suspect line, the warps must agree on so many other instructions. More are needed where
# no two lines contradict it.
_AGREED_IF_OUTVOTED = 2
_AGREED_OTHERWISE = 8
_CALLS = frozenset({"CALL", "CAL", "JCAL", "RET"})


class InconsistentPc(BuiltInRule):
    """A line's opcode or registers contradict the other lines with its PC.

    All warps run the same code, so such a line has probably been damaged or edited. So has a line
    that is no branch, and whose PC is far from every other. The simulator runs it as it stands.

    PCs restart in each function that a kernel calls, and a generator may make them up. The rule is
    therefore silent unless the kernel's lines agree, apart from a few that each occur only once.
    It ignores EXIT and NOP, which repairs add.
    """

    name = "inconsistent-pc"
    kind = "warning"
    example = """
        0020 ffffffff 1 R3 FADD 2 R2 R1 0         (in warps 0 and 1)
        0020 ffffffff 1 R3 FADD 2 R6 R1 0         <- in warp 2
    """
    repair = "There is no repair. Restore the file from a copy, or trace the kernel again."
    policy = Policy.USES_SUMMARY_ONLY

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        summary = summarise_pcs(kernel, _MAX_IRREGULAR)
        if summary is None or not summary.irregular:
            return ()
        by_pc: dict[int, list[PcUse]] = {}
        for use in summary.irregular:
            by_pc.setdefault(use.pc, []).append(use)
        if not _is_one_function(by_pc, kernel):
            return ()
        return _problems(by_pc.values(), summary.agreed // len(by_pc))


def _is_one_function(by_pc: dict[int, list[PcUse]], kernel: Kernel) -> bool:
    """Return whether the irregular instructions are too sparse to be another function's."""
    shared = sorted(pc for pc, uses in by_pc.items() if len(uses) > 1)
    if any(all(use.repeated for use in by_pc[pc]) for pc in shared):
        return False
    step = instruction_bytes(kernel)
    if any(later - earlier <= 2 * step for earlier, later in pairwise(shared)):
        return False
    # A function of one instruction has only its first PC in common with its caller.
    return not (shared and shared[0] < 16 and kernel.base_opcodes() & _CALLS)


def _problems(groups: Collection[list[PcUse]], agreed: int) -> Iterator[Problem]:
    """Yield the problem at each irregular PC. `agreed` counts the regular instructions for each."""
    # If other warps share an isolated PC, the kernel's PCs have gaps by nature.
    has_gaps = any(len(uses) == 1 and uses[0].repeated for uses in groups)
    for uses in groups:
        # Of two lines that each occur once, the later is the suspect.
        suspect, *others = sorted(uses, key=lambda use: (use.repeated, -use.line))
        is_outvoted = any(other.repeated for other in others)
        if agreed < (_AGREED_IF_OUTVOTED if is_outvoted else _AGREED_OTHERWISE):
            continue
        pc = f"PC {suspect.pc:04x}"
        differs = "the opcode or registers of this line differ from those of"
        if is_outvoted:
            message = f"{differs} all other lines with {pc}, such as line {others[0].line}"
        elif others:
            message = f"{differs} line {others[0].line}, which also has {pc}, so one is wrong"
        elif has_gaps:
            continue
        else:
            message = f"no other line has {pc} or a PC next to it, so this PC is probably wrong"
        yield Problem(message, Place(suspect.line))
