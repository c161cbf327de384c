"""Grouping the launches that do about the same work."""

from collections import deque
from collections.abc import Mapping

from tracefix.sampling.work import Work, amount_difference, relative_difference

# Launches that differ by more than this never stand for each other.
TOLERANCE = 0.1


def group_launches(works: Mapping[int, Work]) -> list[list[int]]:
    """Return the positions of the launches in each group, in rising order.

    A group has one shape, and each launch in it is within the tolerance of its smallest. Which
    warps do the work is left to the matching: launches can differ in that in so many ways that
    each could be a group, and be compared with all the others.
    """
    positions_by_work: dict[Work, list[int]] = {}
    for position, work in works.items():
        positions_by_work.setdefault(work, []).append(position)

    groups: dict[Work, list[int]] = {}
    # The smallest launch of each group that a later launch in sorted order could still join.
    open_groups: deque[Work] = deque()
    for work in sorted(positions_by_work):
        while open_groups and _is_out_of_reach(open_groups[0], work):
            open_groups.popleft()
        similar = (other for other in open_groups if amount_difference(other, work) <= TOLERANCE)
        smallest = next(similar, work)
        if smallest is work:
            open_groups.append(work)
        groups.setdefault(smallest, []).extend(positions_by_work[work])
    return sorted(map(sorted, groups.values()))


def _is_out_of_reach(smaller: Work, work: Work) -> bool:
    difference = relative_difference(smaller.thread_instructions, work.thread_instructions)
    return smaller.shape != work.shape or difference > TOLERANCE
