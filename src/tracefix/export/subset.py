"""Smaller kernels, made of part of a kernel's text."""

import re
from collections.abc import Iterator
from itertools import count, takewhile

from tracefix.trace import markers
from tracefix.trace.kernel import Kernel
from tracefix.trace.scan import Scan
from tracefix.trace.summaries import Warp

_END = re.compile(rb"(?m)^[ \t]*#END_TB.*\n")
_BLOCK_ID = re.compile(rb"(?m)^([ \t]*thread[ \t]+block[ \t]+=[ \t]*)[\d, ]+")
_AROUND = 8


def first_blocks(kernel: Kernel, blocks: int) -> Iterator[bytes]:
    """The rest of the file is not read. Release 2.0 uses block ids, so they are renumbered."""
    yield kernel.header.with_values({"grid dim": f"({blocks},1,1)"})
    numbers, left = count(), blocks
    for _, piece in kernel.text.line_chunks(len(kernel.header.text)):
        for end in _END.finditer(piece):
            if not (left := left - 1):
                piece = piece[: end.end()]
                break
        yield _BLOCK_ID.sub(lambda match: b"%b%d,0,0" % (match[1], next(numbers)), piece)
        if not left:
            return


def _front(kernel: Kernel, warp: Warp, values: dict[str, str]) -> bytes:
    header = kernel.header
    text = header.with_values({"grid dim": "(1,1,1)", **values}) + b"\n" * max(
        header.blank_lines - 1, 0
    )
    return text + markers.begin_block((0, 0, 0), warp.cluster and (0,) * 7)


def block_of(kernel: Kernel, warp: Warp) -> Iterator[bytes]:
    """The warp's block, as the only one."""
    chunks = kernel.text.chunks(warp.block_offset)
    warps = Scan(kernel.header, kernel.layout, 0, warp.block_offset, True).to_end(chunks)
    spans = [
        (each.offset, each.end)
        for each in takewhile(lambda each: each.block_offset == warp.block_offset, warps)
    ]
    yield _front(kernel, warp, {}) + b"\n"
    yield from kernel.text.read(spans[0][0], spans[-1][1])
    yield markers.END_BLOCK


def _as_only_warp(kernel: Kernel, warp: Warp, declared: int) -> bytes:
    return _front(
        kernel, warp, {"block dim": f"({warp.lanes.bit_count()},1,1)"}
    ) + markers.begin_warp(0, declared)


def warp_alone(kernel: Kernel, warp: Warp) -> Iterator[bytes]:
    yield _as_only_warp(kernel, warp, warp.declared)
    yield from kernel.text.read(warp.start, warp.end)
    yield markers.END_BLOCK


def lines_around(kernel: Kernel, warp: Warp, line: int) -> Iterator[bytes]:
    """Of a long warp, the lines around one, with the EXITs and the lines before each."""
    centres = sorted({line, warp.last_line, *(each.line for each in warp.exits)})
    kept: dict[int, bytes] = {}
    for centre in centres:
        for each in kernel.instructions(warp, from_line=centre - _AROUND):
            if (number := each.place.line or 0) > centre + _AROUND:
                break
            kept[number] = each.text
    yield _as_only_warp(kernel, warp, max(len(kept) + warp.declared - warp.found, 0))
    yield from kept.values()
    yield markers.END_BLOCK
