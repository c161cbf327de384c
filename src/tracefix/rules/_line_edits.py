"""Making the edits of a fix that changes many lines of a kernel."""

import re
from collections.abc import Callable, Iterator

from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp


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
