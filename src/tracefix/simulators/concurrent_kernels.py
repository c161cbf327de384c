"""Predicting which releases lose kernels under `-gpgpu_concurrent_kernel_sm 1`.

The simulator then reads a window of kernels ahead, and launches the first of each stream.

Release 1.2 launches nothing once it has read the whole list, so it hangs if a kernel still waits.
It also hangs if the last two kernels finish in the same cycle, since it then collects only one.
Later releases clear every other kernel out of the window whenever the GPU falls idle: the one that
has finished, and then the third, the fifth and so on, which have never run.
"""

from collections.abc import Hashable, Sequence
from typing import Literal

# "possible" means that it depends on which kernel finishes first.
Outcome = Literal["certain", "possible", "never"]
_FIRST_DROPPED = 3


def drops_kernels(streams: Sequence[Hashable], window: int) -> Outcome:
    """Return whether a release from 1.3 on skips some of the kernels with these streams."""
    first_window = streams[:window]
    if len(first_window) < _FIRST_DROPPED:
        return "never"
    if len(set(first_window)) == 1:
        return "certain"
    early, later = set(streams[: _FIRST_DROPPED - 1]), streams[_FIRST_DROPPED - 1 :]
    return "possible" if len(set(later) - early) < len(later) else "never"


def waits_for_ever(streams: Sequence[Hashable], window: int) -> Outcome:
    """Return whether release 1.2 never finishes the kernels with these streams."""
    distinct = len(set(streams))
    if window < 2 or len(streams) < 2:
        return "never"
    if distinct == len(streams):
        return "possible"
    return "certain" if distinct == 1 or len(streams) <= window else "possible"
