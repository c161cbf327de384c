"""The check of a kernel's synchronisation, made once for all the rules that need its result."""

from weakref import WeakKeyDictionary

from tracefix.rules.anomalies import has_syntax_errors
from tracefix.simulators.synchronisation.fault_kinds import Synchronisation
from tracefix.simulators.synchronisation.shapes import needs_checking
from tracefix.trace.kernel import Kernel

_WRONG_WARPS = frozenset(["warp-range", "warp-repeated", "warp-missing"])

_results: WeakKeyDictionary[Kernel, Synchronisation] = WeakKeyDictionary()


def synchronisation_of(kernel: Kernel) -> Synchronisation:
    """Return the result of checking a scanned kernel.

    A kernel that lacks lines has no faults: its waits would fail for a reason that other rules
    report.
    """
    if kernel not in _results:
        _results[kernel] = _check(kernel)
    return _results[kernel]


def _check(kernel: Kernel) -> Synchronisation:
    if not (needs_checking(kernel) and _has_all_lines(kernel)):
        return Synchronisation([])
    from tracefix.simulators.synchronisation.kernel import check_kernel

    return check_kernel(kernel)


def _has_all_lines(kernel: Kernel) -> bool:
    body = kernel.body
    if body.ends_in_block or body.blocks != kernel.header.blocks or has_syntax_errors(kernel):
        return False
    # Some trace generators write no EXIT at all.
    is_unfinished = body.unfinished_warps and "EXIT" in kernel.base_opcodes()
    return not is_unfinished and _WRONG_WARPS.isdisjoint(body.anomalies)
