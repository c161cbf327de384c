from collections.abc import Iterable, Iterator

from tracefix.display import plural
from tracefix.rules._salvage import added_exit
from tracefix.rules._shared import SALVAGE, ends_at_barrier, lane_names
from tracefix.rules.base import REPAIR, Problem, RepairOptions, Rule
from tracefix.simulators.opcodes import STORES
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Exit, Warp

NARROWED = Action("narrowed {count} EXIT mask{s}")
IDLE_DROPPED = Action("dropped {count} trailing line{s} that no lane ran")
_LOST = "the GPU ran those instructions, and the simulation now will not"
DROPPED = Action("dropped what follows the last EXIT in {count} warp{s}", _LOST)
LANES_DROPPED = Action("took lanes that had exited out of {count} line{s}", _LOST)


class PostExit(Rule):
    """A lane runs after an EXIT that named it, or lines follow the last lane's EXIT.

    The tracer records the guard of `@P0 EXIT P1` and not the second predicate, so the mask names
    lanes that stay. The lines after that EXIT really ran, and in PyTorch's reductions they store
    the result. Up to release 1.3 each lane must exit exactly once, the last of them on the warp's
    last line. Where that still holds and a lane merely appears again, this is a warning and is
    left alone. From dev25 on it is a note, unless the warp ends at a barrier. It counts warps.
    """

    name = "post-exit"
    every_warp = False
    repair = (
        "Takes the lanes that go on out of that EXIT's mask, and drops trailing lines in which no "
        "lane runs. Lanes that run on to the end without another EXIT need `--salvage`, which adds "
        "one. `--drop-after-exit` deletes what the lanes ran instead."
    )

    def check_warp(self, warp: Warp, kernel: Kernel) -> Iterable[Problem]:
        if warp.damaged or warp.surplus:
            return
        guilty, completing, twice = _read_exits(warp)
        trailing = warp.found - completing.ordinal if completing else 0
        culprit = guilty or (completing if trailing else None)
        if culprit is None:
            return
        at, later = warp.place_of(culprit.line, culprit.offset), warp.found - culprit.ordinal
        message = f"no lane runs in the {plural(later, 'line')} after the last lane's EXIT"
        if guilty:
            lanes = guilty.mask & guilty.after
            verb = "goes" if lanes.bit_count() == 1 else "go"
            message = (
                f"{lane_names(lanes)} {verb} on after this EXIT, and the warp has "
                f"{plural(later, 'more line')}"
            )
        if twice or trailing:
            cure = SALVAGE if warp.exits[-1].after else REPAIR
            cause = "second-exit" if twice else "lines-after-exit"
            if trailing and ends_at_barrier(warp):
                cause = "barrier-after-exit"
            yield Problem(message, at, cure=cure, cause=cause)
        else:
            yield Problem(message, at, severity="warning", cause="lane-after-exit")

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        if warp.damaged or warp.surplus:
            return ()
        _, completing, twice = _read_exits(warp)
        if not twice and (completing is None or completing.ordinal == warp.found):
            return ()
        if options.drop_after_exit:
            return _drop(warp, kernel, completing)
        return _narrow(warp, kernel) if options.salvage or not warp.exits[-1].after else ()


def _read_exits(warp: Warp) -> tuple[Exit | None, Exit | None, bool]:
    """The first EXIT that a lane outlives, the one that the last lane takes, and whether any lane
    exits twice up to there."""
    guilty, gone, twice = None, 0, 0
    for line in warp.exits:
        if guilty is None and line.mask & line.after & warp.lanes:
            guilty = line
        twice |= gone & line.mask & warp.lanes
        gone |= line.mask
        if gone & warp.lanes == warp.lanes:
            return guilty, line, bool(twice)
    return guilty, None, bool(twice)


def _narrow(warp: Warp, kernel: Kernel) -> Iterator[Edit]:
    """Each lane keeps its last EXIT only. Those that run to the end get a new one."""
    final = warp.exits[-1]
    kept, taken = {}, final.after
    for exit_line in reversed(warp.exits):
        kept[exit_line.line] = exit_line.mask & ~taken
        taken |= exit_line.mask
    first = warp.exits[0]
    from_first = warp._replace(start=first.offset, count_line=first.line - 1, end=final.end)
    for line in kernel.instructions(from_first, b"EXIT"):
        mask = kept.get(line.place.line or 0, 0)
        if line.base == "EXIT" and line.mask != mask:
            yield Edit.replacing(line, line.with_mask(mask), NARROWED)
    if final.after:
        yield added_exit(kernel, warp, final.after)
    elif warp.exited & warp.lanes == warp.lanes and (idle := warp.found - final.ordinal):
        yield Edit(final.end, warp.end, b"", IDLE_DROPPED, idle, removed=idle)


def _drop(warp: Warp, kernel: Kernel, completing: Exit | None) -> Iterator[Edit]:
    first = warp.exits[0]
    gone, end = first.mask, completing.end if completing else warp.end
    for line in kernel.instructions(warp._replace(start=first.end, count_line=first.line, end=end)):
        if line.mask & gone:
            text = line.with_mask(line.mask & ~gone)
            yield Edit(line.offset, line.end, text, LANES_DROPPED, stores=int(line.base in STORES))
        if line.base == "EXIT":
            gone |= line.mask
    if completing and (lines := warp.found - completing.ordinal):
        rest = warp._replace(start=completing.end, count_line=completing.line)
        stores = sum(
            line.base in STORES and line.mask != 0 and part in line.base.encode()
            for part in (b"ST", b"ATOM", b"RED")
            for line in kernel.instructions(rest, part)
        )
        yield Edit(completing.end, warp.end, b"", DROPPED, removed=lines, stores=stores)
