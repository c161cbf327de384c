from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from tracefix.display import plural
from tracefix.rules._warps import ends_at_barrier, lane_names
from tracefix.rules.advice import SALVAGE
from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule, ExitMasks
from tracefix.rules.policy import Policy
from tracefix.rules.salvage import added_exit
from tracefix.simulators import messages
from tracefix.simulators.opcodes import STORES
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import (
    RUNS_CORRECTLY,
    STUCK_AT_BARRIER,
    Cause,
    fails,
    harmless,
    silently,
)
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel, LineSpan
from tracefix.trace.summaries import Exit, Warp

_NARROWED = Action("narrowed {count} EXIT mask{s}")
_DROPPED_IDLE = Action("dropped {count} trailing line{s} with no active lane")
_LOST = "the GPU ran those instructions, but the simulation will not"
_DROPPED_LINES = Action("dropped the lines after the last EXIT in {count} warp{s}", _LOST)
_DROPPED_LANES = Action("removed exited lanes from the active mask of {count} line{s}", _LOST)
# Every store's opcode has one of these in it, which saves parsing the other lines.
_STORE_FRAGMENTS = (b"ST", b"ATOM", b"RED")


class PostExit(BuiltInRule):
    """A lane is active after its EXIT, or a warp has lines after all of its lanes have exited.

    For `@P0 EXIT P1` the tracer records only the guard P0, so the mask includes lanes that do not
    exit. The lines after that EXIT really ran, and in PyTorch's reductions they store the result.

    Releases up to 1.3 require each lane to exit exactly once, and the last lane to exit on the
    warp's last line. If that holds and a lane is merely active again, this is a warning and is not
    repaired. From dev25 on it is a note, unless the warp ends at a barrier.
    The finding counts warps.
    """

    name = "post-exit"
    example = """
        0010 ffffffff 0 EXIT 0 0                  <- lane 0 does not exit here
        0020 00000001 0 STG.E 2 R6 R3 4 2 0x7f0000002000
        0030 00000001 0 EXIT 0 0
    """
    repair = (
        "Narrows that EXIT's active mask to the lanes that really exit, "
        "and drops trailing lines that have no active lane. "
        "Lanes that continue to the end without another EXIT need `--salvage`, which adds one. "
        "`--drop-after-exit` instead deletes what the lanes ran after their EXIT."
    )
    causes = (
        Cause(
            "lines-after-exit",
            fails(before("dev25"), messages.LANES_STILL_ACTIVE, messages.DEADLOCK),
            harmless(since("dev25")),
        ),
        Cause(
            "second-exit",
            fails(before("dev25"), messages.LANE_NOT_ACTIVE),
            harmless(since("dev25")),
        ),
        Cause(
            "barrier-after-exit",
            fails(
                before("dev25"),
                messages.LANES_STILL_ACTIVE,
                messages.LANE_NOT_ACTIVE,
                messages.DEADLOCK,
            ),
            STUCK_AT_BARRIER,
            harmless(since("2.0")),
        ),
        Cause(
            "lane-after-exit",
            silently(before("dev25"), RUNS_CORRECTLY, "warning"),
            harmless(since("dev25")),
        ),
    )
    every_warp = False
    policy = Policy.HARMLESS_IF_FINISHED

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if warp.damaged or warp.surplus:
            return
        exits = _read_exits(warp)
        bad_exit = exits.outlived or (exits.completing if exits.trailing_lines else None)
        if bad_exit is None:
            return
        active_lanes = bad_exit.mask & bad_exit.after if exits.outlived else 0
        message = _message(active_lanes, warp.found - bad_exit.ordinal)
        place = warp.place_of(bad_exit.line, bad_exit.offset)
        if not exits.is_fatal:
            yield Problem(message, place, severity="warning", cause="lane-after-exit")
            return
        if exits.trailing_lines and ends_at_barrier(warp):
            cause = "barrier-after-exit"
        else:
            cause = "second-exit" if exits.has_second_exit else "lines-after-exit"
        yield Problem(message, place, fix=SALVAGE if _needs_new_exit(warp) else REPAIR, cause=cause)

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if warp.damaged or warp.surplus:
            return ()
        exits = _read_exits(warp)
        if not exits.is_fatal:
            return ()
        if options.drop_after_exit:
            return _drop_after_exit(warp, kernel, exits.completing)
        return _narrow_masks(warp, kernel) if options.salvage or not _needs_new_exit(warp) else ()

    def new_exit_masks(self, warp: Warp, options: RepairOptions) -> ExitMasks | None:
        if warp.damaged or warp.surplus or options.drop_after_exit:
            return None
        if not _read_exits(warp).is_fatal or _needs_new_exit(warp) or _idle_lines(warp):
            return None
        masks = [
            (index, mask)
            for index, mask in enumerate(_narrowed_masks(warp))
            if mask != warp.exits[index].mask
        ]
        return ExitMasks(masks, _NARROWED) if masks else None


class _Exits(NamedTuple):
    """A warp's EXITs as releases up to 1.3 see them."""

    # The first EXIT after which one of its lanes is active.
    outlived: Exit | None
    # The EXIT with which every lane has exited, and the number of lines after it.
    completing: Exit | None
    trailing_lines: int
    # Whether some lane exits twice, up to the completing EXIT.
    has_second_exit: bool

    @property
    def is_fatal(self) -> bool:
        return self.has_second_exit or self.trailing_lines != 0


def _read_exits(warp: Warp) -> _Exits:
    outlived, exited, exited_twice = None, 0, 0
    for line in warp.exits:
        if outlived is None and line.mask & line.after & warp.lanes:
            outlived = line
        exited_twice |= exited & line.mask & warp.lanes
        exited |= line.mask
        if exited & warp.lanes == warp.lanes:
            return _Exits(outlived, line, warp.found - line.ordinal, exited_twice != 0)
    return _Exits(outlived, None, 0, exited_twice != 0)


@lru_cache(maxsize=1024)
def _message(active_lanes: int, later_lines: int) -> str:
    more = plural(later_lines, "more line")
    if not active_lanes:
        return f"all lanes have exited here, but the warp has {more} with no active lane"
    verb = "is" if active_lanes.bit_count() == 1 else "are"
    return f"{lane_names(active_lanes)} {verb} active after this EXIT, and the warp has {more}"


def _needs_new_exit(warp: Warp) -> bool:
    return warp.exits[-1].after != 0


def _idle_lines(warp: Warp) -> int:
    """Return the number of lines after the last EXIT, if every lane has an EXIT."""
    return warp.found - warp.exits[-1].ordinal if warp.exited & warp.lanes == warp.lanes else 0


def _narrowed_masks(warp: Warp) -> list[int]:
    """Return, for each of the warp's `exits`, the lanes that end there."""
    masks = []
    exiting_later = warp.exits[-1].after
    for exit_line in reversed(warp.exits):
        masks.append(exit_line.mask & ~exiting_later)
        exiting_later |= exit_line.mask
    return masks[::-1]


def _narrow_masks(warp: Warp, kernel: Kernel) -> Iterator[Edit]:
    """Yield the edits that leave each lane only its last EXIT, or a new one at the warp's end."""
    first, last = warp.exits[0], warp.exits[-1]
    masks: dict[int | None, int] = {}
    for exit_line, mask in zip(warp.exits, _narrowed_masks(warp), strict=True):
        # An EXIT that the tracer left out has the number of the last line, which may be an EXIT.
        masks.setdefault(exit_line.line, mask)
    for line in kernel.instructions_in(warp, LineSpan(first.line, first.offset, last.end), b"EXIT"):
        mask = masks.get(line.place.line, 0)
        if line.base == "EXIT" and line.mask != mask:
            yield Edit.replacing(line, line.with_mask(mask), _NARROWED)
    if last.after:
        yield added_exit(kernel, warp, last.after)
    elif idle := _idle_lines(warp):
        yield Edit(last.end, warp.end, b"", _DROPPED_IDLE, idle, removed=idle)


def _drop_after_exit(warp: Warp, kernel: Kernel, completing: Exit | None) -> Iterator[Edit]:
    """Yield the edits that end each lane at its first EXIT."""
    first = warp.exits[0]
    exited = first.mask
    span = LineSpan(first.line + 1, first.end, completing.end if completing else warp.end)
    for line in kernel.instructions_in(warp, span):
        if line.mask & exited:
            text, stores = line.with_mask(line.mask & ~exited), int(line.base in STORES)
            yield Edit(line.offset, line.end, text, _DROPPED_LANES, stores=stores)
        if line.base == "EXIT":
            exited |= line.mask
    if completing and (lines := warp.found - completing.ordinal):
        stores = _count_stores(
            warp, kernel, LineSpan(completing.line + 1, completing.end, warp.end)
        )
        yield Edit(completing.end, warp.end, b"", _DROPPED_LINES, removed=lines, stores=stores)


def _count_stores(warp: Warp, kernel: Kernel, span: LineSpan) -> int:
    return sum(
        line.base in STORES and line.mask != 0 and fragment in line.base.encode()
        for fragment in _STORE_FRAGMENTS
        for line in kernel.instructions_in(warp, span, fragment)
    )
