from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules.base import Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.lost_waits import (
    INSIDE_REGION,
    OUTSIDE_REGION,
    REGROUP_TEXT,
    cause_of_lost_wait,
    header_with_count,
    lost_waits,
    may_have_lost_waits,
    recorded_count,
)
from tracefix.rules.policy import Policy
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel

_RECORDED = Action("recorded in the header that the kernel lacks {count} needed wait{s}")


class DroppedWait(BuiltInRule):
    """Upstream's post-processor deleted a wait on an mbarrier that the kernel needs.

    The post-processor of release 2.0 deletes the waits on every mbarrier at which it sees no
    arrival. It reads only the first lane of each arrival, and it misreads a trace made with
    `TOOL_TRACE_CORE=1`. The GPU did wait, so the timing is wrong even if no deadlock follows.

    The evidence is an mbarrier with such arrivals, together with a gap in the PCs of the thread
    block that holds it. If a harmless deletion could have left that gap, the raw file decides, and
    without one this is a warning. `tracefix process` keeps these waits. Those inside a replay
    region are reported as `missing-trywait`.
    """

    name = "dropped-wait"
    kind = "fit"
    example = """
        01e0 ffffffff 1 R3 MOV 0 0 0 0 NoVal
        0200 ffffffff 0 BRA 0 0 576 0 NoVal       <- the TRYWAIT at 01f0 is gone
    """
    repair = REGROUP_TEXT
    causes = (cause_of_lost_wait(OUTSIDE_REGION),)
    policy = Policy.FIXED_BY_REGROUPING

    def may_apply(self, kernel: Kernel) -> bool:
        return may_have_lost_waits(kernel)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        return [problem for problem in lost_waits(kernel) if problem.cause != INSIDE_REGION]

    def fixes_without_finding(self, options: RepairOptions) -> bool:
        return True

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        # A later fix removes the core columns, which are part of the evidence.
        return kernel.header.has_core_columns and recorded_count(kernel.header) is None

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if waits := sum(problem.times for problem in lost_waits(kernel)):
            header = kernel.header
            yield Edit(0, len(header.text), header_with_count(header, waits), _RECORDED, waits)
