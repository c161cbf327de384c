"""What `repair` does about a finding, for both the repair and its suggestion."""

from collections.abc import Callable, Sequence
from itertools import takewhile

CRASH_RULES = ("truncated-kernel", "missing-kernel")
# What a whole raw file can restore.
REGROUPED_FOR = {"truncated-kernel", "bad-container", "missing-trywait"}


def crash_tail(kernels: Sequence[str], errors_of: Callable[[str], set[str]]) -> list[str]:
    """The cut or missing kernels at a list's end. Never all of them: that would cure nothing."""
    tail = list(
        takewhile(lambda name: not errors_of(name).isdisjoint(CRASH_RULES), reversed(kernels))
    )
    return tail[::-1] if len(tail) < len(kernels) else []
