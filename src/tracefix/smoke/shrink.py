"""Finding the instruction at which a thread block fails, with the simulator as the judge."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tracefix.smoke.parts import Part, write_kernel, write_list
from tracefix.trace import limits, markers
from tracefix.trace.clusters import has_dependent_warps
from tracefix.trace.instruction import Instruction, synthetic_line
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

# The lines are held in memory, and a larger block would take hours to simulate.
_MAX_BYTES = 32 * limits.MIB


class Shrunk(NamedTuple):
    """The smallest part that was found to fail in the same way."""

    part: Part
    # Without this instruction it no longer does. None if it fails with no instruction but EXIT.
    instruction: Instruction | None
    # The number of instructions that it has besides that one and the EXITs.
    others: int


class _WarpLines(NamedTuple):
    warp: Warp
    lines: list[Instruction]


class Shrinker:
    """Removes instructions from a failing part for as long as it fails in the same way."""

    def __init__(
        self, part: Part, still_fails: Callable[[Part], bool], folders: Iterator[Path]
    ) -> None:
        """`still_fails` runs a smaller part, and `folders` gives a new folder for each."""
        self._part, self._still_fails, self._folders = part, still_fails, folders
        self._smallest = part

    def shrink(self, is_deadlock: bool) -> Shrunk | None:
        """Return the result, or None if the part cannot be divided into instructions."""
        (name,) = self._part.launches
        with self._part.open_kernel(name) as kernel:
            if not isinstance(kernel, Kernel) or kernel.body.end_offset > _MAX_BYTES:
                return None
            if is_deadlock and has_dependent_warps(kernel):
                return None  # Removing an arrival would make a deadlock of its own.
            self._kernel, self._text = kernel, b"".join(kernel.text.chunks())
            self._warps = [
                _WarpLines(warp, list(kernel.instructions(warp)))
                for warp in list(kernel.warps())
                if warp.count_offset < warp.start
            ]
        lines = [line for _, lines in self._warps for line in lines if _is_removable(line)]
        if not lines or self._fails_with([]):
            return Shrunk(self._smallest, None, 0)

        # The shortest failing start of the block ends in an instruction that the failure needs.
        end = bisect_left(range(len(lines)), True, 1, key=lambda n: self._fails_with(lines[:n]))
        start = end - 1
        if start and not self._fails_with(lines[start:end]):
            passing = bisect_left(
                range(start), True, 1, key=lambda n: not self._fails_with(lines[n:end])
            )
            start = passing - 1
        return Shrunk(self._smallest, lines[end - 1], end - start - 1)

    def _fails_with(self, kept: Sequence[Instruction]) -> bool:
        """Return whether the part fails with only those of its removable instructions."""
        part = self._part._replace(folder=next(self._folders))
        (name,) = part.launches
        text = self._text_with({line.offset for line in kept})
        write_kernel(part.folder / name, self._kernel.text.container, text)
        write_list(part.folder, f"{name}\n".encode())
        if fails := self._still_fails(part):
            self._smallest = part
        return fails

    def _text_with(self, kept: set[int]) -> Iterator[bytes]:
        done = 0
        for warp, lines in self._warps:
            removed = [line for line in lines if _is_removable(line) and line.offset not in kept]
            if not removed:
                continue
            # A warp of one line fails on some releases, and one of odd length on others. Idle
            # EXITs keep the shrinking from causing or curing that.
            padding = len(removed) % 2
            padding += 2 * (len(lines) - len(removed) + padding < 2)
            ids = (0, 0, 0, warp.id or 0)
            yield self._text[done : warp.count_offset]
            # A wrong count stays wrong by the same amount.
            yield markers.count_line(max(warp.declared - len(removed) + padding, 0))
            yield synthetic_line(self._kernel.header, ids, 0, 0, "EXIT") * padding
            done = warp.start
            for line in removed:
                yield self._text[done : line.offset]
                done = line.end
        yield self._text[done:]


def _is_removable(line: Instruction) -> bool:
    """Return whether a line is anything but an EXIT that some lane takes."""
    return not (line.is_valid and line.base == "EXIT" and line.mask)
