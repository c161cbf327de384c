"""What several rules share."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache

from tracefix.rules.base import Problem, RepairOptions, Rule
from tracefix.simulators.releases import Release
from tracefix.trace import names
from tracefix.trace.edit import Action, Edit
from tracefix.trace.files import as_text
from tracefix.trace.folder import Folder
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.summaries import Body, Place, Warp

DROP_BROKEN = "--drop-broken"
SALVAGE = "--salvage"

INSTRUCTION_MARKS = frozenset(
    {"column", "pc", "mask", "operand-count", "register", "opcode", "commit", "width", "immediate"}
    | {"values", "surplus", "joined", "long-line", "too-varied"}
)
ADDRESS_MARKS = frozenset({"address-mode", "address", "tma"})
STRUCTURE_MARKS = frozenset({"marker", "outside", "nested", "no-block-id", "no-count"})
GRAMMAR_MARKS = INSTRUCTION_MARKS | ADDRESS_MARKS | STRUCTURE_MARKS


def body_of(kernel: Kernel) -> Body:
    assert kernel.body is not None
    return kernel.body


def marked(
    kernel: Kernel, wordings: Mapping[str, tuple[str, str | None]], cure: str | None
) -> list[Problem]:
    """A problem for each of these marks that the scanner made: its message and its cause."""
    problems = []
    # Sorted, since two on one line must come in the same order however the file was divided.
    for name, mark in sorted(body_of(kernel).anomalies.items()):
        if name in wordings:
            message, cause = wordings[name]
            found = f"'{as_text(mark.token)}'" if mark.token else "the end of the line"
            problems.append(
                Problem(message.format(found), mark.place, mark.times, cure, cause=cause)
            )
    return problems


@lru_cache(maxsize=1024)
def lane_names(mask: int) -> str:
    """As in 'lanes 0-2, 7'."""
    runs = [(run.start(), run.end() - 1) for run in re.finditer("1+", f"{mask:032b}"[::-1])]
    text = ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)
    return f"lane {text}" if mask.bit_count() == 1 else f"lanes {text}"


def ends_at_barrier(warp: Warp) -> bool:
    """dev25 retires such a warp while the barrier still counts it."""
    return warp.last_opcode.partition(".")[0] == "BAR"


def place_of(entry: Entry) -> Place:
    return Place(entry.line)


def stems_on_all_lists(listing: KernelList, folder: Folder) -> set[str] | None:
    """Return every listed kernel's stem, for a rule that speaks once for the folder.

    The result is None for all lists but the first, and if that is empty or was chosen by name.
    """
    if folder.only or listing.name != folder.lists[0].name or not listing.kernels:
        return None
    lists = [listing, *folder.lists[1:]]
    return {names.stem(entry.name) for each in lists for entry in each.kernels}


def substitute_all(
    kernel: Kernel, start: int, pattern: bytes, replacement: bytes, action: Action
) -> Iterator[Edit]:
    """Apply a pattern to every line from `start` on, a buffer at a time."""
    compiled = re.compile(pattern, re.MULTILINE)
    for offset, piece in kernel.text.line_chunks(start):
        text, times = compiled.subn(replacement, piece)
        if times:
            yield Edit(offset, offset + len(piece), text, action, times)


class LineRule(Rule):
    """A rule that finds its problems by shape and mends them line by line."""

    kind = "fit"
    # Text that every line to be mended has, which spares parsing the others.
    containing = b""

    def fix_line(self, line: Instruction, options: RepairOptions) -> Edit | None:
        raise NotImplementedError

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        return fix_lines(warp, kernel, self.containing, lambda line: self.fix_line(line, options))


def fix_lines(
    warp: Warp, kernel: Kernel, containing: bytes, fix: Callable[[Instruction], Edit | None]
) -> Iterator[Edit]:
    if not warp.damaged:
        yield from filter(None, map(fix, kernel.instructions(warp, containing)))


def release_names(releases: Iterable[Release]) -> tuple[str, ...]:
    return tuple(release.name for release in releases)
