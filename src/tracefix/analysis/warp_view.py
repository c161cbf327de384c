"""Finding a warp in a kernel, and the lines of it that `show` prints."""

from itertools import groupby, takewhile

from tracefix.errors import TracefixError
from tracefix.results import ShownLine, WarpView
from tracefix.trace.demangle import short_name
from tracefix.trace.files import as_text
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

_LONGEST = 2000


def find_warp(
    kernel: Kernel, line: int | None, block: tuple[int, int, int] | None, number: int | None
) -> Warp:
    if line is not None:
        found, wanted = (
            next((w for w in kernel.warps() if w.last_line >= line), None),
            f"no warp at line {line}",
        )
    elif (block, number) != (None, None):
        matching = (
            w for w in kernel.warps() if block in (None, w.block) and number in (None, w.id)
        )
        names = [f"warp {number}"] * (number is not None) + [
            f"block {','.join(map(str, block or ()))}"
        ] * bool(block)
        found, wanted = next(matching, None), "no " + " in ".join(names)
    else:
        found, wanted = (
            next(kernel.warps(every=False), None) or next(kernel.warps(), None),
            "no warps",
        )
    if found is None:
        why = kernel.container_error or next(
            (fault.message for fault in kernel.header.faults), None
        )
        raise TracefixError(f"{kernel.name} has {wanted}" + (f": {why}" if why else ""))
    return found


def view_warp(kernel: Kernel, warp: Warp, line: int | None, context: int) -> WarpView:
    outlived = (each.line for each in warp.exits if each.mask & each.after)
    focus = max(line or next(outlived, warp.last_line), warp.count_line + 1)
    from_first = kernel.instructions(warp, from_line=focus - context)
    lines = takewhile(lambda each: (each.place.line or 0) <= focus + context, from_first)
    # A line past the length limit arrives in pieces, and its start is enough.
    starts = (next(pieces) for _, pieces in groupby(lines, lambda each: each.place.line))
    return WarpView(
        kernel.name,
        short_name(kernel.header.name),
        warp.block,
        warp.id,
        warp.lanes,
        warp.found,
        focus,
        [_shown(each, warp) for each in starts],
    )


def _shown(instruction: Instruction, warp: Warp) -> ShownLine:
    line, gone = instruction.place.line or 0, 0
    for exit_line in warp.exits:
        gone |= exit_line.mask if exit_line.line < line else 0
    text = as_text(instruction.text[:_LONGEST]).strip()
    if not instruction.is_valid:
        return ShownLine(line, text, None, False, gone)
    operands = " ".join([*instruction.destinations, *instruction.sources])
    address = next((f" [{address:#x}]" for address in instruction.addresses.values()), "")
    text = f"{instruction.pc:04x} {instruction.opcode} {operands}".rstrip() + address
    return ShownLine(line, text, instruction.mask, instruction.base == "EXIT", gone)
