from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules._warps import ids_of
from tracefix.rules.base import Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import before, between, since
from tracefix.simulators.symptoms import Cause, harmless, may_fail
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import synthetic_line
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

_AFFECTED = between("dev25", before="2.0")
_NOT_AFFECTED = harmless(before("dev25") + since("2.0"))
_MAY_DEADLOCK = may_fail(_AFFECTED, messages.DEADLOCK, otherwise="runs correctly")
_PERFECT_CACHE = "-gpgpu_perfect_inst_const_cache"
_PAD = "--pad-odd-warps"
PADDED = Action(
    "added a zero-mask NOP to {count} odd warp{s}", "each NOP takes one more issue slot"
)


class OddWarp(BuiltInRule):
    """A warp has an odd number of instructions, so dev25 may retire it too early and deadlock.

    dev25 decodes two instructions at a time, and can take a warp for finished while its last
    instruction is still to be fetched. That depends on timing. It is rare with a perfect
    instruction cache, and more likely without one or with few SMs.

    Most valid kernels have such warps. The rule is therefore applied only with `--sim dev25`, and
    gives one note for each folder, which counts the warps. It is a warning if `--gpu-config` has
    `-gpgpu_perfect_inst_const_cache 0`.
    """

    name = "odd-warp"
    kind = "fit"
    example = """
        insts = 3
    """
    repair = (
        "`--pad-odd-warps` puts a NOP with no active lane before the last instruction of each such "
        "warp. The number of thread instructions stays the same."
    )
    causes = (
        Cause("odd-warp", _NOT_AFFECTED, _MAY_DEADLOCK._replace(severity="note")),
        Cause("odd-warp-with-misses", _NOT_AFFECTED, _MAY_DEADLOCK._replace(severity="warning")),
    )
    policy = Policy.ONCE_PER_FOLDER | Policy.SIMULATOR_FAULT

    def may_apply(self, kernel: Kernel) -> bool:
        return self.target.sim in _AFFECTED

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        body, gpu = kernel.body, self.target.gpu
        if not self.may_apply(kernel) or body.first_odd_warp is None:
            return
        message = (
            f"{self.target.sim} may retire a warp with an odd number of instructions too early"
        )
        # The option's default is 0, but an excerpt may just leave it out.
        is_known = gpu and gpu.is_readable and (gpu.sets(_PERFECT_CACHE) or not gpu.is_excerpt)
        if gpu and is_known and not gpu.number(_PERFECT_CACHE):
            message += f", which is likely with {gpu.cite(_PERFECT_CACHE)}"
            cause = "odd-warp-with-misses"
        else:
            message += f". If a run ends in a deadlock, repair the folder with {_PAD}"
            cause = "odd-warp"
        yield Problem(message, body.first_odd_warp, body.odd_warps, fix=_PAD, cause=cause)

    def fixes_without_finding(self, options: RepairOptions) -> bool:
        return options.pad_odd_warps

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return options.pad_odd_warps and kernel.body.odd_warps > 0

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if warp.found % 2 == 0 or warp.damaged:
            return
        for last in kernel.instructions(warp, from_line=warp.last_line):
            line = synthetic_line(kernel.header, ids_of(warp), warp.last_pc, 0, "NOP")
            yield Edit(last.offset, last.offset, line, PADDED, invented=1)
