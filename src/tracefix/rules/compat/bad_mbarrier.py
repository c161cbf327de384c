from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules._synchronisation import synchronisation_of
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, Symptom, fails, harmless
from tracefix.simulators.synchronisation.fault_kinds import Fault
from tracefix.simulators.synchronisation.shapes import needs_checking
from tracefix.trace.kernel import Kernel

_ABSENT = "Accessing non-existent mbarrier is undefined behavior per PTX"


class BadMbarrier(BuiltInRule):
    """An mbarrier is initialised twice, or is used without having been initialised.

    Release 2.0 keeps one table of mbarriers for each cluster id, and never removes an entry. It
    aborts at a second `SYNCS.EXCH.64` on one address, which a GPU allows, and at an arrival or a
    TMA load on an address that is not in the table. The usual causes are thread blocks that share a
    cluster id and a rank, and a cluster that has lost some of its thread blocks.

    The count is the number of clusters with the fault.
    """

    name = "bad-mbarrier"
    kind = "fit"
    example = """
        0100 00000001 1 UR63 SYNCS.EXCH.64 2 R0 UR4 8 2 0x400 ...
        0110 00000001 1 R255 SYNCS.ARRIVE.TRANS64.A1T0 2 R0 R3 4 2 0x408 ... <- never initialised
    """
    causes = (
        Cause(
            "mbarrier-initialised-twice",
            harmless(before("2.0")),
            fails(since("2.0"), "Failed to insert mbarrier into lookup table"),
        ),
        Cause(
            "mbarrier-not-initialised",
            harmless(before("2.0")),
            # Another warp may stall on that mbarrier before this one gets to it.
            fails(since("2.0"), _ABSENT, messages.DEADLOCK),
        ),
        Cause(
            "mbarrier-initialised-late",
            harmless(before("2.0")),
            Symptom(since("2.0"), (_ABSENT,), "or it runs", "warning", may_finish=True),
        ),
    )
    policy = Policy.HARMLESS_IF_FINISHED

    def may_apply(self, kernel: Kernel) -> bool:
        return needs_checking(kernel)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        for fault, place, clusters in synchronisation_of(kernel).faults:
            if fault.kind != "stall":
                predicate, cause = _misuse(fault)
                severity: Severity | None = None if fault.is_certain else "warning"
                message = f"warp {place.warp} {predicate}"
                yield Problem(message, place, clusters, severity=severity, cause=cause)


def _misuse(fault: Fault) -> tuple[str, str]:
    """Return what the warp does, as the predicate of a sentence, and the name of the cause."""
    mbarrier = f"the mbarrier at {fault.event.target:#x}"
    if fault.kind == "initialised-twice":
        predicate = f"initialises {mbarrier} again"
        if fault.reason == "same-rank":
            predicate += ", after another thread block with the same cluster id did so"
        return predicate, "mbarrier-initialised-twice"
    if fault.is_certain:
        predicate = f"uses {mbarrier}, which no warp of its cluster initialises first"
        return predicate, "mbarrier-not-initialised"
    return f"may use {mbarrier} before it is initialised", "mbarrier-initialised-late"
