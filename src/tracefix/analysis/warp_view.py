"""Finding a warp in a kernel, and the lines of it that `show` prints."""

from collections.abc import Iterator
from itertools import chain, groupby, takewhile

from tracefix.errors import TracefixError
from tracefix.results import ShownLine, WarpView
from tracefix.trace.demangle import short_name
from tracefix.trace.files import as_text
from tracefix.trace.header import Dims
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp
from tracefix.trace.trace_file import TraceFile

_MAX_SHOWN_BYTES = 2000


def require_warps(file: TraceFile) -> Kernel:
    """Return a file as a grouped kernel, or raise with the reason why it is none."""
    if isinstance(file, Kernel):
        return file
    if file.is_raw:
        raise TracefixError(
            f"{file.name} is a raw trace, whose warps are interleaved: run tracefix process first"
        )
    raise _not_found(file, "no warps")


def find_warp(kernel: Kernel, line: int | None, block: Dims | None, number: int | None) -> Warp:
    """Return the warp at a line, or with those ids, or else the first unusual or the first one."""
    warps: Iterator[Warp]
    if line is not None:
        warps = (warp for warp in kernel.warps() if warp.last_line >= line)
        absence = f"no warp at line {line}"
    elif (block, number) != (None, None):
        warps = (
            warp
            for warp in kernel.warps()
            if block in (None, warp.block) and number in (None, warp.id)
        )
        ids = [] if number is None else [f"warp {number}"]
        if block:
            ids.append(f"block {','.join(map(str, block))}")
        absence = "no " + " in ".join(ids)
    else:
        warps, absence = chain(kernel.warps(every=False), kernel.warps()), "no warps"
    found = next(warps, None)
    if found is None:
        raise _not_found(kernel, absence)
    return found


def _not_found(file: TraceFile, absence: str) -> TracefixError:
    reason = file.container_error or next((fault.message for fault in file.header.faults), None)
    return TracefixError(f"{file.name} has {absence}" + (f": {reason}" if reason else ""))


def view_warp(kernel: Kernel, warp: Warp, line: int | None, context: int) -> WarpView:
    """Return the lines around one, or around the first EXIT that a lane outlives, or the last."""
    outlived = (exit_line.line for exit_line in warp.exits if exit_line.mask & exit_line.after)
    focus = max(line or next(outlived, warp.last_line), warp.count_line + 1)
    from_first = kernel.instructions(warp, from_line=focus - context)
    lines = takewhile(
        lambda instruction: (instruction.place.line or 0) <= focus + context, from_first
    )
    # A line past the length limit arrives in pieces, and its start is enough.
    starts = (next(pieces) for _, pieces in groupby(lines, lambda piece: piece.place.line))
    return WarpView(
        file=kernel.name,
        kernel=short_name(kernel.header.name),
        block=warp.block,
        warp=warp.id,
        lanes=warp.lanes,
        instructions=warp.found,
        line=focus,
        lines=[_shown(instruction, warp) for instruction in starts],
    )


def _shown(instruction: Instruction, warp: Warp) -> ShownLine:
    line, exited = instruction.place.line or 0, 0
    for exit_line in warp.exits:
        if exit_line.line < line:
            exited |= exit_line.mask
    if not instruction.is_valid:
        text = as_text(instruction.text[:_MAX_SHOWN_BYTES]).strip()
        return ShownLine(line, text, mask=None, is_exit=False, gone=exited)
    operands = " ".join([*instruction.destinations, *instruction.sources])
    address = next((f" [{address:#x}]" for address in instruction.addresses.values()), "")
    text = f"{instruction.pc:04x} {instruction.opcode} {operands}".rstrip() + address
    return ShownLine(line, text, instruction.mask, is_exit=instruction.base == "EXIT", gone=exited)
