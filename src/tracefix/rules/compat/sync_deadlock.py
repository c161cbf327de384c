from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules._synchronisation import synchronisation_of
from tracefix.rules.base import REPAIR, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.lost_waits import lost_waits
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, Symptom, fails, harmless, silently
from tracefix.simulators.synchronisation.fault_kinds import Fault, Reason
from tracefix.simulators.synchronisation.shapes import has_tma_loads, needs_checking
from tracefix.trace import limits
from tracefix.trace.events import EVERY_THREAD, WARP_SIZE
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape

_EXPLANATIONS: dict[Reason, str] = {
    "register": "Release 2.0 misreads a barrier whose id or thread count is in a register",
    "without-values": (
        "The kernel was traced with ALLOW_REG_VAL_TRACING=0, so release 2.0 reads no thread count. "
        "Trace it again without that setting"
    ),
    "shared-copy": (
        "The bytes come from a copy between shared memories, which a GPU completes. "
        "It is not known whether release 2.0 does"
    ),
    "failed-poll": (
        "The warp repeats this wait later, so it may be a poll that failed on the GPU. "
        "Release 2.0 blocks at every poll"
    ),
}
_SKIPPED_LOADS = (
    "The kernel has no TMA load, as when it is traced with SKIP_TMA_MEM=1. "
    "Trace it again without that setting"
)
_IGNORED_DROP = (
    "The kernel uses mbarrier.arrive_drop (OPTOUT), which release 2.0 takes for a plain arrival, "
    "so later phases wait for the threads that have left"
)
_UNPROVEN = "Every schedule that was tried stalls, but another might not"


class SyncDeadlock(BuiltInRule):
    """A warp waits at a barrier or an mbarrier that can never let it pass.

    tracefix replays the barrier and mbarrier operations of each thread block cluster by the rules
    of release 2.0, without timing. The finding is an error only if the warp stalls in every
    possible schedule. It is a warning if that could not be shown, or if the kernel has too many
    operations to be checked.

    A trace from a GPU can have this fault if the tracer ran with `SKIP_TMA_MEM=1` or
    `ALLOW_REG_VAL_TRACING=0`, if a barrier's id or thread count is in a register, if the program
    uses `mbarrier.arrive_drop`, or if lines or thread blocks were removed later. The count is the
    number of clusters that stall.
    """

    name = "sync-deadlock"
    kind = "fit"
    example = """
        0100 00000001 1 UR63 SYNCS.EXCH.64 ...           <- each phase needs 2 arrivals
        0110 00000001 1 R255 SYNCS.ARRIVE.TRANS64.A1T0 ...
        0120 ffffffff 0 SYNCS.PHASECHK.TRANS64.TRYWAIT ... <- only 1 ever comes
    """
    repair = (
        "Under `--sim 2.0`, rewrites a barrier whose id or thread count is in a register into the "
        "form with immediates. There is no repair for the other causes."
    )
    causes = (
        Cause("endless-wait", harmless(before("2.0")), fails(since("2.0"), messages.DEADLOCK)),
        Cause(
            "doubtful-wait",
            harmless(before("2.0")),
            Symptom(since("2.0"), (messages.DEADLOCK,), "or it runs", "warning", may_finish=True),
        ),
        Cause(
            "unchecked-waits",
            harmless(before("2.0")),
            silently(since("2.0"), "not known, because it was not checked", "warning"),
        ),
    )
    policy = Policy.HARMLESS_IF_FINISHED

    def may_apply(self, kernel: Kernel) -> bool:
        return needs_checking(kernel)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        result = synchronisation_of(kernel)
        if result.is_over_limit:
            message = (
                "the kernel was not checked for deadlocks or wrongly used mbarriers, because its "
                f"open clusters have more than {limits.SYNC_EVENTS:,} synchronisation events"
            )
            yield Problem(message, severity="warning", cause="unchecked-waits")
        for fault, place, clusters in result.faults:
            # A warp that has lost a wait can run ahead. That is reported as the lost wait.
            if fault.kind == "stall" and (fault.is_certain or not lost_waits(kernel)):
                sentences = [f"warp {place.warp} {_wait(fault)}", _explanation(fault, kernel)]
                yield Problem(
                    ". ".join(filter(None, sentences)),
                    place,
                    clusters,
                    severity=None if fault.is_certain else "warning",
                    cause="endless-wait" if fault.is_certain else "doubtful-wait",
                    fix=REPAIR if fault.reason == "register" else None,
                )


def _wait(fault: Fault) -> str:
    """Return what the warp waits for and what arrived, as the predicate of a sentence."""
    event, progress = fault.event, fault.progress
    waits = "waits forever" if fault.is_certain else "may wait forever"
    if progress is None:
        return f"{waits} for the mbarrier at {event.target:#x}, which no warp initialises first"
    if event.kind == "barrier-wait":
        if event.amount == EVERY_THREAD:
            needed = f"the block's {plural(progress.needed_arrivals, 'unfinished warp')}"
            received = progress.arrivals
        else:
            needed, received = plural(event.amount, "thread"), progress.arrivals * WARP_SIZE
        return f"{waits} at barrier {event.target}, which needs {needed} and gets {received:,}"
    arrived = f"{progress.arrivals:,} of its {plural(progress.needed_arrivals, 'arrival')}"
    if progress.expected_bytes:
        arrived += (
            f" and {progress.completed_bytes:,} of its {plural(progress.expected_bytes, 'byte')}"
        )
    phase = f"phase {progress.phase:,} of the mbarrier at {event.target:#x}"
    return f"{waits} for {phase}, which gets {arrived}"


def _explanation(fault: Fault, kernel: Kernel) -> str:
    if fault.reason in _EXPLANATIONS:
        return _EXPLANATIONS[fault.reason]
    if not fault.is_certain:
        return _UNPROVEN
    progress = fault.progress
    if progress is None:
        return ""
    lacks_later_arrivals = progress.phase > 1 and progress.arrivals < progress.needed_arrivals
    if lacks_later_arrivals and kernel.shapes(_is_arrive_drop):
        return _IGNORED_DROP
    gets_no_bytes = progress.expected_bytes and not progress.completed_bytes
    return _SKIPPED_LOADS if gets_no_bytes and not has_tma_loads(kernel) else ""


def _is_arrive_drop(shape: Shape) -> bool:
    return shape.active and shape.base == "SYNCS" and "OPTOUT" in shape.opcode
