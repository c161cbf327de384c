"""Warps that a thread block has twice, line for line. The simulator runs each of them once."""

from collections.abc import Iterator
from itertools import groupby

import xxhash

from tracefix.rules.anomalies import has_syntax_errors
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

_DROPPED_COPY = Action("dropped {count} repeated warp{s}")


def has_only_copies(kernel: Kernel) -> bool:
    """Return whether some warps are repeated exactly, and the warp ids have no other fault."""
    anomalies = kernel.body.anomalies
    if "warp-repeated" not in anomalies or "warp-range" in anomalies or has_syntax_errors(kernel):
        return False
    for _, group in groupby(kernel.warps(), key=lambda warp: warp.block_offset):
        warps = list(group)
        ids = {warp.id for warp in warps}
        if len(ids) != kernel.header.warps_per_block:
            return False
        if len(warps) > len(ids) and len({_content(warp, kernel) for warp in warps}) > len(ids):
            return False
    return True


def _content(warp: Warp, kernel: Kernel) -> tuple[int | None, int, bytes]:
    """Return a warp's id, its declared length and a digest of its lines."""
    digest = xxhash.xxh3_128()
    for piece in kernel.text.read(warp.start, warp.end):
        digest.update(piece)
    return warp.id, warp.declared, digest.digest()


def drop_copies(kernel: Kernel) -> Iterator[Edit]:
    """Yield the edits that remove each repeated warp, with the empty lines before it."""
    previous_end = 0
    for warp in kernel.warps():
        if warp.surplus:
            yield Edit(previous_end, warp.end, b"", _DROPPED_COPY)
        previous_end = warp.end
