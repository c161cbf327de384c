"""Deciding what `--salvage` can keep of a kernel whose warps depend on each other."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from tempfile import TemporaryFile

from tracefix.trace import limits
from tracefix.trace.clusters import (
    ClusterSubset,
    cluster_size,
    complete_clusters,
    has_dependent_warps,
    may_use_absent_blocks,
)
from tracefix.trace.containers.plain import PlainStream
from tracefix.trace.containers.stream import complete_lines
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.search import lines_with

NOTHING_COMPLETE = (
    "nothing can be salvaged, because no thread block or cluster is known to be complete, "
    "and release 2.0 can stop on part of one"
)

# The lines that show where a warp starts and ends, and what it waits for.
_OUTLINE_WORDS = (b" 0000 ", b"EXIT", b"BAR", b"SYNCS", b"UTMALDG")
_OUTLINE_SORT_BYTES = 16 * limits.MIB


def clusters_to_keep(kernel: Kernel, limit: int | None = None) -> ClusterSubset | None:
    """Return the complete clusters, or None if incomplete thread blocks can be kept too.

    In a kernel that was launched without clusters, each thread block is one. With `limit`, the
    search stops after that many.
    """
    size = cluster_size(kernel)
    if size.blocks == 1 and not has_dependent_warps(kernel):
        return None
    if may_use_absent_blocks(kernel, size):
        return ClusterSubset(size, ())
    return ClusterSubset(size, dict.fromkeys(islice(complete_clusters(kernel, size), limit)))


def lacks_complete_cluster(file: Kernel | RawKernel) -> bool:
    """Return whether only complete clusters could be salvaged from a file, and it has none."""
    if not file.header.tracer.has_clusters:
        return False
    if isinstance(file, Kernel):
        kept = clusters_to_keep(file, limit=1)
        return kept is not None and not kept.blocks
    # Without room for the outline, `--salvage` itself will find out.
    with suppress(OSError), _grouped_outline(file) as outline:
        return outline is not None and lacks_complete_cluster(outline)
    return False


@contextmanager
def _grouped_outline(raw: RawKernel) -> Iterator[Kernel | None]:
    """Group the few lines of a raw kernel that tell which of its clusters are complete."""
    with TemporaryFile() as lines, TemporaryFile() as spill, TemporaryFile() as grouped:
        lines.write(raw.header.text + b"\n")
        for piece in complete_lines(raw.text.until_error(raw.text.chunks(len(raw.header.text)))):
            lines.writelines(lines_with(piece, _OUTLINE_WORDS))
        lines.flush()
        outline = RawKernel(raw.name, PlainStream(lines))
        outline.sort(_OUTLINE_SORT_BYTES, spill.fileno())
        grouped.writelines(outline.grouped())
        grouped.flush()
        kernel = Kernel(raw.name, PlainStream(grouped))
        yield kernel if kernel.header.layout else None
