"""The helpers that several rules use."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from tracefix.rules.base import ListFix, Problem
from tracefix.simulators.releases import Release, ReleaseNames
from tracefix.trace import _scanner, names
from tracefix.trace.edit import Action, Edit
from tracefix.trace.files import as_text
from tracefix.trace.folder import Folder
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.kernel_list import Entry, KernelList
from tracefix.trace.summaries import Place, Warp

DROP_BROKEN = "--drop-broken"
SALVAGE = "--salvage"
SUBSTITUTE = "--substitute"
FORK_ADVICE = (
    "If your fork of Accel-Sim accepts this, say so in tracefix.yaml, under `fork` or `ignore`"
)
DROP_BROKEN_TEXT = "`--drop-broken` takes the kernel off the list."

_SYNTAX_ANOMALIES = (
    _scanner.INSTRUCTION_ANOMALIES | _scanner.ADDRESS_ANOMALIES | _scanner.STRUCTURE_ANOMALIES
)


class Wording(NamedTuple):
    """How a rule reports one of the scanner's anomalies."""

    # `{}` stands for the token at which the scanner stopped.
    message: str
    cause: str | None = None


def problems_from_anomalies(
    kernel: Kernel, wordings: Mapping[str, Wording], fix: str | None
) -> list[Problem]:
    """Return a problem for each of these anomalies that the scanner found in the kernel."""
    problems = []
    # Sorted, because two on one line must come in the same order however the file was split.
    for name, anomaly in sorted(kernel.body.anomalies.items()):
        if name in wordings:
            message, cause = wordings[name]
            token = f"'{as_text(anomaly.token)}'" if anomaly.token else "the end of the line"
            problems.append(
                Problem(message.format(token), anomaly.place, anomaly.times, fix=fix, cause=cause)
            )
    return problems


def has_syntax_errors(kernel: Kernel) -> bool:
    """Return whether any line could not be parsed, which makes the kernel's counts unreliable."""
    return not _SYNTAX_ANOMALIES.isdisjoint(kernel.body.anomalies)


def has_structure_errors(kernel: Kernel) -> bool:
    """Return whether a thread block or warp marker is missing, misspelt or out of order."""
    return not _scanner.STRUCTURE_ANOMALIES.isdisjoint(kernel.body.anomalies)


@lru_cache(maxsize=1024)
def lane_names(mask: int) -> str:
    """Return the lanes of a mask in words, such as 'lanes 0-2, 7'."""
    runs = [(run.start(), run.end() - 1) for run in re.finditer("1+", f"{mask:032b}"[::-1])]
    text = ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)
    return f"lane {text}" if mask.bit_count() == 1 else f"lanes {text}"


def ends_at_barrier(warp: Warp) -> bool:
    """Return whether a warp's last line is a BAR, which still counts it after dev25 retires it."""
    return warp.last_opcode.partition(".")[0] == "BAR"


def last_line_of(warp: Warp) -> Place:
    """Return the place of a warp's last line."""
    return warp.place_of(warp.last_line, warp.end - 1)


def ids_of(warp: Warp) -> tuple[int, ...]:
    """Return the block and warp ids with which the oldest tracers start each line."""
    return (*(warp.block or (0, 0, 0)), warp.id or 0)


def is_replay_marker(base: str) -> bool:
    """Return whether a base opcode is one of the markers that the 2.0 tracer puts around a loop."""
    return base.startswith("REPLAY_")


def stems_on_all_lists(listing: KernelList, folder: Folder) -> set[str] | None:
    """Return every listed kernel's stem, for a rule that reports once for the folder.

    The result is None for all lists but the first, and if that is empty or was chosen by name.
    """
    if folder.named_file or listing.name != folder.lists[0].name or not listing.kernels:
        return None
    lists = [listing, *folder.lists[1:]]
    return {names.stem(entry.name) for other in lists for entry in other.kernels}


def substitute_in_body(
    kernel: Kernel, pattern: re.Pattern[bytes], replacement: bytes, action: Action
) -> Iterator[Edit]:
    """Yield the edits that replace a pattern in every line after the header, a chunk at a time."""
    for offset, piece in kernel.text.line_chunks(len(kernel.header.text)):
        text, times = pattern.subn(replacement, piece)
        if times:
            yield Edit(offset, offset + len(piece), text, action, times)


def fix_lines(
    warp: Warp, kernel: Kernel, fix: Callable[[Instruction], Edit | None], containing: bytes = b""
) -> Iterator[Edit]:
    """Yield the edits that `fix` gives for a warp's lines, unless the warp is damaged."""
    if not warp.damaged:
        yield from filter(None, map(fix, kernel.instructions(warp, containing)))


def release_names(releases: Iterable[Release]) -> ReleaseNames:
    """Return the names of some releases."""
    return tuple(release.name for release in releases)


def corrected_lines(listing: KernelList, wrong: set[Entry], action: Action) -> ListFix | None:
    """Return the fix that rewrites these lines of a list as they were meant, if there are any."""
    entries = (
        entry.rewritten(entry.name) if entry in wrong else entry for entry in listing.entries
    )
    return ListFix(listing.with_entries(entries), action, len(wrong)) if wrong else None
