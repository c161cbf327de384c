"""Finding the needed waits that the post-processor of release 2.0 deleted from a kernel.

It deletes every wait on an mbarrier at which it sees no arrival. That is harmless if nothing
arrives there, but it misses the arrivals in two cases: it reads only the first lane's address, and
it misreads lines that have the core columns.

An mbarrier with such arrivals and no wait is only a suspect, because the program may never have
waited on it. The proof is a hole in the PCs of the thread block that holds it, or the raw file.
"""

from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from tracefix.rules._synchronisation import synchronisation_of
from tracefix.rules.base import Problem
from tracefix.simulators import messages
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, harmless, may_fail
from tracefix.trace.containers import open_stream
from tracefix.trace.containers.stream import complete_lines
from tracefix.trace.header import Header
from tracefix.trace.header_notes import DROPPED_WAITS, read_note, with_note
from tracefix.trace.holes import Hole, find_holes
from tracefix.trace.kernel import Kernel
from tracefix.trace.mbarriers import ARRIVALS, MbarrierUses, mbarrier_uses, offset_of, rank_of
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import Place, ShapeUse

OUTSIDE_REGION, INSIDE_REGION = "deleted-wait", "no-trywait"
REGROUP_TEXT = "Groups the kernel again, if its raw file is there. Nothing else has the waits."

_COUNT = lazy_pattern("[0-9]{1,20}")
_RAW_WAIT = lazy_pattern(rb"TRYWAIT \d (?:[A-Z]\w* )*\d+ [012] (0x[0-9a-f]{1,16})")
# With the core columns, the post-processor takes a PC's leading decimal digits for the number of
# destinations. Only a 3 that a letter follows leads it to the opcode of a wait.
_MISREAD_PC = lazy_pattern("3[a-f]")
_DELETED = "upstream's post-processor deleted"
_REMEDY = "Only the raw file has it, so repair with that file in this folder, or trace again"

# Two rules ask about each kernel.
_problems_by_kernel: WeakKeyDictionary[Kernel, list[Problem]] = WeakKeyDictionary()


def cause_of_lost_wait(name: str) -> Cause:
    """Return what each release does about a lost wait. Older ones cannot run mbarriers at all."""
    return Cause(
        name,
        harmless(before("2.0")),
        may_fail(since("2.0"), messages.DEADLOCK, otherwise="runs, with wrong timing"),
    )


def may_have_lost_waits(kernel: Kernel) -> bool:
    """Return whether a kernel's header and shapes allow for a lost wait."""
    return kernel.layout.hopper and bool(recorded_count(kernel.header) or _arrivals(kernel))


def lost_waits(kernel: Kernel) -> list[Problem]:
    """Return a problem for each place where a scanned kernel lacks a needed wait."""
    if not kernel.layout.hopper:
        return []
    if kernel not in _problems_by_kernel:
        _problems_by_kernel[kernel] = list(_find(kernel))
    return _problems_by_kernel[kernel]


def header_with_count(header: Header, waits: int) -> bytes:
    """Return the header's text with a note that says how many needed waits the kernel lacks."""
    return with_note(header.text, DROPPED_WAITS, [str(waits)])


def recorded_count(header: Header) -> int | None:
    """Return the number that `header_with_count` wrote, if the header has one."""
    counts = filter(_COUNT.fullmatch, read_note(header, DROPPED_WAITS))
    return next(map(int, counts), None)


def _arrivals(kernel: Kernel) -> list[ShapeUse]:
    return [use for _, use in kernel.shapes(lambda shape: shape.opcode.startswith(ARRIVALS))]


def _find(kernel: Kernel) -> Iterator[Problem]:
    if (waits := recorded_count(kernel.header)) is not None:
        if waits:
            message = f"an earlier repair found that {_DELETED} a needed wait. {_REMEDY}"
            place = Place(kernel.header.line_of(DROPPED_WAITS))
            yield Problem(message, place, waits, cause=OUTSIDE_REGION)
        return
    arrivals = _arrivals(kernel)
    if not arrivals or kernel.body.ends_in_block:
        return
    if kernel.header.has_core_columns:
        # The post-processor finds the opcode of hardly any line, so lanes make no difference.
        yield from _lost_to_core_columns(kernel)
    elif (
        any(use.threads > use.lines for use in arrivals)
        # This is known anyway, and spares nearly every kernel a slow search.
        and not synchronisation_of(kernel).first_lanes_suffice
        and (uses := mbarrier_uses(kernel))
    ):
        yield from _lost_to_later_lanes(kernel, uses, arrivals[0].place)


def _lost_to_core_columns(kernel: Kernel) -> Iterator[Problem]:
    uses = mbarrier_uses(kernel)
    ranks = set(map(rank_of, uses.arrived)) if uses else set()
    for hole in find_holes(kernel, ranks):
        if _MISREAD_PC.match(f"{hole.pc:x}"):
            yield _problem(hole, "because it misreads the columns of TOOL_TRACE_CORE=1")


def _lost_to_later_lanes(kernel: Kernel, uses: MbarrierUses, arrival: Place) -> Iterator[Problem]:
    suspects = uses.arrived - uses.arrived_first - uses.awaited_first - {0}
    if not suspects:
        return
    # The waits on these were rightly deleted, and have left holes too.
    ranks_with_unused = set(map(rank_of, uses.initialised - uses.arrived))
    suspects_by_rank: dict[int, list[int]] = {}
    for address in sorted(suspects):
        suspects_by_rank.setdefault(rank_of(address), []).append(address)

    holes, is_proved = find_holes(kernel, suspects_by_rank), False
    for hole in holes:
        of_rank = suspects_by_rank[hole.rank]
        matching = [address for address in of_rank if offset_of(address) in hole.waits_elsewhere]
        if matching or hole.rank not in ranks_with_unused:
            is_proved = True
            yield _problem(hole, f"because {_later_lanes((matching or of_rank)[0])}")
    if is_proved:
        return

    reason, waits = _later_lanes(min(suspects)), _waits_in_raw_file(kernel, suspects)
    if waits:
        message = f"{_DELETED} a needed wait that the raw file has, because {reason}"
        yield Problem(message, holes[0].place if holes else arrival, waits, cause=OUTSIDE_REGION)
    elif waits is None and holes:
        message = (
            f"{_DELETED} a wait before this line. It may have been needed, because {reason}. "
            "To find out, check again with the raw file in this folder"
        )
        yield Problem(message, holes[0].place, severity="warning")


def _later_lanes(address: int) -> str:
    return (
        "it reads only the first lane of an arrival, "
        f"and only later lanes arrive at the mbarrier {address:#x}"
    )


def _problem(hole: Hole, reason: str) -> Problem:
    message = f"{_DELETED} the wait at PC {hole.pc:04x}, before this line, {reason}. {_REMEDY}"
    cause = INSIDE_REGION if hole.in_replay_region else OUTSIDE_REGION
    return Problem(message, hole.place, hole.times, cause=cause)


def _waits_in_raw_file(kernel: Kernel, mbarriers: set[int]) -> int | None:
    """Return how often the kernel's raw file waits on these, or None if it cannot be read."""
    if kernel.origin and kernel.origin.raw_path:
        with suppress(OSError), open_stream(kernel.origin.raw_path) as text:
            pieces = complete_lines(text.until_error(text.chunks()))
            addresses = (address for piece in pieces for address in _RAW_WAIT.findall(piece))
            waits = sum(int(address, 16) % 2**32 in mbarriers for address in addresses)
            return None if text.error else waits
    return None
