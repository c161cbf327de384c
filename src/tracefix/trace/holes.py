"""Finding the places in a kernel from which one line was deleted, by the PCs around them."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from itertools import pairwise
from typing import NamedTuple

from tracefix.trace.kernel import Kernel
from tracefix.trace.mbarriers import offset_of
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import Place, Warp

_INSTRUCTION_BYTES = 16
_MARKER = lazy_pattern(rb"(?m)^[\d ]* ffffffff 0 REPLAY_(START|END)\b.*\n")
# A line's PC, and then a branch's two immediates or a wait's first address.
_LINE = (
    rb"(?m)^(?:\d{1,20} +){%d}([0-9a-f]{1,16}) (?:\w+ 0 (?:"
    rb"BRA\S* \d (?:[A-Z]\w* )*0 (\d{1,20}) (\d{0,20})|"
    rb"SYNCS\.PHASECHK\S*TRYWAIT \d (?:[A-Z]\w* )*\d+ [012] (0x[0-9a-f]{1,16})))?"
)
# A kernel's code has far fewer distinct steps from one line to the next.
_MAX_STEPS = 1 << 18

# The groups of `_LINE`, each of which may be empty.
_Groups = tuple[bytes, bytes, bytes, bytes]


class Hole(NamedTuple):
    """A PC at which the thread blocks of one rank lack a line."""

    pc: int
    rank: int
    in_replay_region: bool
    # Of the line after the first such hole.
    place: Place
    times: int
    # The offsets of the mbarriers on which other lines with this PC wait.
    waits_elsewhere: frozenset[int]


class _Line(NamedTuple):
    pc: int
    # Where it may branch to.
    targets: tuple[int, ...]
    # The offset of the mbarrier that it waits on, if it is a wait.
    awaited: int | None

    @classmethod
    def parse(cls, groups: _Groups) -> "_Line":
        pc, *targets, address = groups
        awaited = offset_of(int(address, 16)) if address else None
        return cls(int(pc, 16), tuple(int(target) for target in targets if target), awaited)


class _Step(NamedTuple):
    """Two consecutive lines of a warp, not counting replay markers."""

    before: _Groups
    after: _Groups
    rank: int
    in_replay_region: bool


def find_holes(kernel: Kernel, ranks: Container[int]) -> list[Hole]:
    """Return the holes that a wait may have left in the thread blocks with these ranks."""
    steps = _Steps(kernel)
    for warp in kernel.warps():
        if len(steps.counts) > _MAX_STEPS:
            break
        steps.add_warp(warp)
    code, holes = _Code(steps), []
    for step, times in steps.counts.items():
        if step.rank in ranks and (pc := code.pc_between(step)) is not None:
            waits = frozenset(code.awaited.get(pc, ()))
            holes.append(
                Hole(pc, step.rank, step.in_replay_region, steps.places[step], times, waits)
            )
    return sorted(holes, key=lambda hole: hole.place.line or 0)


class _Steps:
    """Counts the distinct steps of a kernel, and remembers where each first occurs."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._pattern = re.compile(_LINE % kernel.layout.columns_before_pc)
        self.counts: Counter[_Step] = Counter()
        self.places: dict[_Step, Place] = {}

    def add_warp(self, warp: Warp) -> None:
        rank = warp.cluster[-1] if warp.cluster else 0
        previous: list[_Groups] = []
        is_after_empty_region = False
        for first_line, text, in_region in self._between_markers(warp):
            lines = previous + self._pattern.findall(text)
            if len(lines) == len(previous):
                is_after_empty_region |= in_region
                continue
            pairs = list(pairwise(lines))
            first_line += 1 - len(previous)
            if is_after_empty_region and previous:
                self._add(pairs[:1], warp, first_line, rank, in_region=True)
                pairs, first_line = pairs[1:], first_line + 1
            self._add(pairs, warp, first_line, rank, in_region)
            previous, is_after_empty_region = lines[-1:], False

    def _add(
        self,
        pairs: list[tuple[_Groups, _Groups]],
        warp: Warp,
        line: int,
        rank: int,
        in_region: bool,
    ) -> None:
        """Count consecutive pairs of lines. `line` is the number of the first pair's second."""
        first_at = dict(zip(reversed(pairs), reversed(range(len(pairs))), strict=True))
        for pair, times in Counter(pairs).items():
            step = _Step(*pair, rank, in_region)
            if step not in self.places:
                self.places[step] = warp.place_of(line + first_at[pair], None)
            self.counts[step] += times

    def _between_markers(self, warp: Warp) -> Iterator[tuple[int, bytes, bool]]:
        """Yield each run of lines, with its first line's number and whether it is in a region."""
        line, in_region = warp.count_line + 1, False
        for _, piece in self._kernel.text.line_chunks(warp.start, warp.end):
            start = 0
            for marker in _MARKER.finditer(piece) if b"REPLAY_" in piece else ():
                yield line, piece[start : marker.start()], in_region
                line += piece.count(b"\n", start, marker.end())
                start, in_region = marker.end(), marker[1] == b"START"
            if start < len(piece):
                yield line, piece[start:], in_region
                line += piece.count(b"\n", start)


class _Code:
    """What the steps of all warps together show about the kernel's code."""

    def __init__(self, steps: _Steps) -> None:
        pairs = {(step.before, step.after) for step in steps.counts}
        self._lines = {groups: _Line.parse(groups) for pair in pairs for groups in pair}
        # The mbarriers that the wait at each PC is on, and the PCs of all other instructions.
        self.awaited: dict[int, set[int]] = defaultdict(set)
        self._other_pcs = {line.pc for line in self._lines.values() if line.awaited is None}
        # The PCs of the waits that come directly after and before each PC.
        self._waits_after: dict[int, set[int]] = defaultdict(set)
        self._waits_before: dict[int, set[int]] = defaultdict(set)
        for first, second in pairs:
            before, after = self._lines[first], self._lines[second]
            if after.awaited is not None:
                self.awaited[after.pc].add(after.awaited)
                self._waits_after[before.pc].add(after.pc)
            if before.awaited is not None:
                self._waits_before[after.pc].add(before.pc)

    def pc_between(self, step: _Step) -> int | None:
        """Return the PC of the line that a step skips, if that may be a wait."""
        before, after = self._lines[step.before], self._lines[step.after]
        successors = (before.pc + _INSTRUCTION_BYTES, *before.targets)
        if after.pc in successors:
            return None
        if known_waits := self._waits_after[before.pc] & self._waits_before[after.pc]:
            return min(known_waits)
        skipped = after.pc - _INSTRUCTION_BYTES
        return skipped if skipped in successors and skipped not in self._other_pcs else None
