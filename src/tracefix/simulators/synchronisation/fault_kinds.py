"""What the check of a kernel can find. Rules need only this until some kernel is checked."""

from typing import Literal, NamedTuple

from tracefix.trace.events import Event
from tracefix.trace.summaries import Place

FaultKind = Literal["initialised-twice", "used-uninitialised", "stall"]
# What lies behind a fault, where the events show it.
Reason = Literal["none", "register", "without-values", "shared-copy", "failed-poll", "same-rank"]


class Progress(NamedTuple):
    """What a barrier or an mbarrier has received towards its next phase."""

    # For a barrier, the arrivals are warps.
    arrivals: int
    needed_arrivals: int
    completed_bytes: int = 0
    expected_bytes: int = 0
    # The number of the phase that has to end, from 1. It is 0 for a barrier.
    phase: int = 0


class Fault(NamedTuple):
    """Why a cluster does not run to its end."""

    kind: FaultKind
    # Whether every schedule fails.
    is_certain: bool
    # The index of the event in the cluster.
    position: int
    event: Event
    # For a stall, what arrived. It is None if the mbarrier does not exist.
    progress: Progress | None = None
    reason: Reason = "none"


class KernelFault(NamedTuple):
    """The first of a kernel's faults of one kind, and the number of clusters that have one."""

    fault: Fault
    place: Place
    clusters: int


class Synchronisation(NamedTuple):
    """The result of checking a kernel."""

    faults: list[KernelFault]
    # The events show that each mbarrier at which some lane arrives is also the first address of an
    # arrival or of a wait. Upstream's post-processor then deleted no needed wait for lack of one.
    first_lanes_suffice: bool = False
    # Its open clusters have too many events, so it was not checked.
    is_over_limit: bool = False
