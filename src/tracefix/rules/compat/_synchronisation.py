"""The synchronisation faults of a kernel, found once for the two rules that report them."""

from weakref import WeakKeyDictionary

from tracefix.rules._shared import has_syntax_errors
from tracefix.rules.compat._lost_waits import lost_waits
from tracefix.simulators.synchronisation.kernel import KernelFault, find_faults
from tracefix.trace.events import TooManyEventsError
from tracefix.trace.kernel import Kernel

_WRONG_WARPS = frozenset(["warp-range", "warp-repeated", "warp-missing"])

_found: WeakKeyDictionary[Kernel, list[KernelFault] | None] = WeakKeyDictionary()


def faults_of(kernel: Kernel) -> list[KernelFault] | None:
    """Return a kernel's faults, or None if it has too many events to be checked.

    A kernel that lacks lines has none: its waits would fail for a reason that other rules report.
    """
    if kernel not in _found:
        try:
            _found[kernel] = find_faults(kernel) if _has_all_lines(kernel) else []
        except TooManyEventsError:
            _found[kernel] = None
    return _found[kernel]


def _has_all_lines(kernel: Kernel) -> bool:
    body = kernel.body
    if body.ends_in_block or body.blocks != kernel.header.blocks or has_syntax_errors(kernel):
        return False
    # Some trace generators write no EXIT at all.
    is_unfinished = body.unfinished_warps and "EXIT" in kernel.base_opcodes()
    return not is_unfinished and _WRONG_WARPS.isdisjoint(body.anomalies) and not lost_waits(kernel)
