"""Noticing that the simulator may have reported a deadlock in a kernel that was still running.

At fixed intervals it compares a launch's instruction count with that at its last check. It does not
forget that count between launches, so the first check of a launch compares two different launches.

The log cannot prove that this happened: the writeback that it reports may be an earlier launch's,
or that of a line with no active lane, and another thread block may be stuck all the same.
"""

from tracefix.simulators.logs import Log
from tracefix.trace.patterns import lazy_pattern

_CHECK_INTERVAL = 50_000
_RECENT_CYCLES = 1000
# `earlier` is the cycles of the earlier launches less those of this one, as an unsigned number.
_REPORT = lazy_pattern(
    r"deadlock detected: last writeback core \d{1,10} @ gpu_sim_cycle (?P<writeback>\d{1,10}) "
    r"\(\+ gpu_tot_sim_cycle (?P<earlier>\d{1,10})\) \((?P<since>\d{1,10}) cycles ago\)"
)
_FIRST_NEGATIVE = 1 << 31


def advice_on_false_deadlock(log: Log) -> str:
    """Return how to test whether the log's deadlock is false, or "" if nothing suggests that."""
    report = _REPORT.search(log.text)
    if report is None:
        return ""
    writeback, earlier, since = map(int, report.group("writeback", "earlier", "since"))
    is_first_check = writeback + since == _CHECK_INTERVAL
    may_follow_another_check = earlier < _FIRST_NEGATIVE
    if not (is_first_check and may_follow_another_check and since < _RECENT_CYCLES):
        return ""
    return (
        f"The deadlock may be false: the last writeback was at cycle {writeback:,}, and the "
        f"simulator's check at cycle {_CHECK_INTERVAL:,} takes two launches with equal instruction "
        "counts for one that is stuck. To find out, simulate with -gpgpu_deadlock_detect 0, and "
        "with a -gpgpu_max_cycle in case it is real."
    )
