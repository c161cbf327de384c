"""Finding the sequence of launches that repeats, such as a training step."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from operator import eq

_CONTEXTS = (1, 8, 64)
_CANDIDATES = 8


def longest_repeat(items: Sequence[Hashable]) -> tuple[int, int, int] | None:
    """Return the start, length and repetitions of the sequence that repeats longest.

    The result is None unless the repetitions make up a quarter of the items.
    """
    numbers: dict[Hashable, int] = {}
    symbols = tuple(numbers.setdefault(item, len(numbers)) for item in items)
    best = (0, 0, 0)
    for period in sorted(_likely_periods(symbols)):
        agreeing = re.finditer(rb"\x01+", bytes(map(eq, symbols, symbols[period:])))
        start, end = max((run.span() for run in agreeing), key=lambda span: span[1] - span[0])
        if end - start >= period and end - start > best[0] and len(set(symbols[start:end])) > 1:
            best = (end - start, start, period)
    matched, start, period = best
    if not matched or (matched + period) * 4 < len(symbols):
        return None
    return start, period, matched // period + 1


def _likely_periods(symbols: tuple[int, ...]) -> set[int]:
    """Return the most common distances between equal stretches of symbols.

    Trying every period would take n² steps, and a stretch that recurs once in a period reveals it.
    """
    periods: set[int] = set()
    for length in _CONTEXTS:
        gaps: Counter[int] = Counter()
        last_seen: dict[int, int] = {}
        for position in range(len(symbols) - length + 1):
            stretch = hash(symbols[position : position + length])
            gaps[position - last_seen.get(stretch, position)] += 1
            last_seen[stretch] = position
        periods.update(gap for gap, _ in gaps.most_common(_CANDIDATES) if gap > 1)
    return periods
