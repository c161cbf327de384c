"""A map from address ranges to their last use, which gives reuse distances."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

# The first address, and the address after the last.
Range = tuple[int, int]
NEVER_USED = -1


class LastUses:
    """For each address, the step that last used it. Steps count from 0."""

    def __init__(self, steps: int) -> None:
        # The addresses from `_starts[i]` up to the next start were last used in `_steps[i]`.
        self._starts = [0]
        self._steps = [NEVER_USED]
        # A Fenwick tree of the bytes that each step was the last to use.
        self._tree = [0] * (steps + 1)

    def within(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the step and the size of each part of a range."""
        first, after = bisect_right(self._starts, start) - 1, bisect_left(self._starts, end)
        bounds = [start, *self._starts[first + 1 : after], end]
        for index, step in enumerate(self._steps[first:after]):
            yield step, bounds[index + 1] - bounds[index]

    def bytes_since(self, step: int) -> int:
        """Return the distinct bytes that this step and the later ones have used."""
        total, index = 0, step + 1
        while index < len(self._tree):
            total += self._tree[index]
            index += index & -index
        return total

    def use(self, used: Sequence[Range], step: int) -> None:
        """Record that a step has used these ranges."""
        changes: Counter[int] = Counter()
        for start, end in used:
            for earlier, size in self.within(start, end):
                changes[earlier] -= size
            changes[step] += end - start
            first, after = bisect_left(self._starts, start), bisect_right(self._starts, end)
            self._steps[first:after] = step, self._steps[after - 1]
            self._starts[first:after] = start, end
        for changed, size in changes.items():
            index = changed + 1
            while index > 0:
                self._tree[index] += size
                index -= index & -index
