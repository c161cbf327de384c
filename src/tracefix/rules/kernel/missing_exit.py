from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules._warps import ends_at_barrier, lane_names, last_line_of
from tracefix.rules.advice import DROP_BROKEN, SALVAGE
from tracefix.rules.anomalies import has_syntax_errors
from tracefix.rules.base import Problem, RepairOptions
from tracefix.rules.policy import Policy
from tracefix.rules.salvage import SalvagedRule
from tracefix.simulators import messages
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import (
    FINISHES_EARLY,
    MISSING_WARP,
    STUCK_AT_BARRIER,
    Cause,
    fails,
    silently,
)
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp


class MissingExit(SalvagedRule):
    """Some lanes never exit, or a warp is empty, in a file that is not truncated.

    Tracing only a window of instructions, with `INSTR_END`, causes this in every warp. So does
    deleting a warp's last lines. The finding counts warps.

    A trace generator may write no EXIT at all, which releases from dev25 on do not need. Under such
    a `--sim`, this is only a warning if the file is complete, no warp has any EXIT, and no
    statistics file of the tracer names the kernel.
    """

    name = "missing-exit"
    example = """
        insts = 2
        0000 ffffffff 1 R1 MOV 0 0
        0010 0000ffff 0 EXIT 0 0                  <- lanes 16-31 never exit
    """
    repair = "`--salvage` adds an EXIT for the lanes that have not exited."
    causes = (
        Cause(
            "no-exit",
            fails(before("dev25"), messages.SEGFAULT),
            silently(since("dev25"), FINISHES_EARLY),
        ),
        Cause(
            "ends-too-soon",
            fails(before("dev25"), messages.SEGFAULT),
            STUCK_AT_BARRIER,
            silently(since("2.0"), FINISHES_EARLY),
        ),
        Cause(
            "generated",
            fails(before("dev25"), messages.SEGFAULT),
            silently(
                since("dev25"), "runs every line, and ends each warp after its last", "warning"
            ),
        ),
        Cause("empty-warp", *MISSING_WARP),
    )
    policy = Policy.CACHEABLE | Policy.SUGGESTS_LOST_LINES | Policy.NEEDS_STATISTICS

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if warp.damaged or warp.surplus:
            return
        if not warp.found:
            yield Problem(
                "the warp has no instructions", warp.place, fix=SALVAGE, cause="empty-warp"
            )
        elif live_lanes := warp.lanes & ~warp.exited:
            cause = "ends-too-soon" if warp.found == 1 or ends_at_barrier(warp) else "no-exit"
            message = f"the warp ends here without an EXIT for {lane_names(live_lanes)}"
            yield Problem(message, last_line_of(warp), fix=SALVAGE, cause=cause)

    def revise(self, problem: Problem, kernel: Kernel) -> Problem:
        if problem.cause != "no-exit" or not _may_be_generated(kernel):
            return problem
        message = (
            f"{problem.message}. No warp has any EXIT, so a generator may have written the kernel; "
            "if a tracer did, it is incomplete"
        )
        needs_exit = not self.target.sim or self.target.sim in before("dev25")
        return Problem(
            message,
            problem.at,
            problem.times,
            fix=SALVAGE if needs_exit else None,
            cause="generated",
        )

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        if not super().wants_fix(severity, kernel, options):
            return False
        # `--salvage` may be meant for another kernel, so one that runs as it is stays unchanged.
        may_run = severity == "warning" and _may_be_generated(kernel)
        return not may_run or any(warp.found != warp.declared for warp in kernel.warps())

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        body = kernel.body
        if body.unfinished_warps and not body.filled_blocks and not has_syntax_errors(kernel):
            # The warps have been counted. This only adds that there is nothing to salvage.
            yield Problem(
                "no warp has any instruction", times=0, fix=DROP_BROKEN, cause="empty-warp"
            )


def _may_be_generated(kernel: Kernel) -> bool:
    """Return whether a complete kernel has no EXIT, and nothing shows that a tracer wrote it."""
    body = kernel.body
    may_be_truncated = body.ends_in_block or "ends-early" in body.anomalies
    is_complete = body.blocks == kernel.header.blocks and not may_be_truncated
    is_traced = kernel.row is not None or body.replay_markers > 0
    return is_complete and not is_traced and "EXIT" not in kernel.base_opcodes()
