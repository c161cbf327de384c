from collections.abc import Iterable

from tracefix.rules._salvage import Salvaged
from tracefix.rules._shared import DROP_BROKEN, GRAMMAR_MARKS, SALVAGE
from tracefix.rules.base import Problem
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Body, Place
from tracefix.trace.trace_file import TraceFile


class TruncatedKernel(Salvaged):
    """The file is cut short, or was grouped from a raw file that was.

    The traced program crashed, the job was killed, or the disk filled. Upstream's post-processor
    turns a cut raw file into a well-formed one and exits 0. Such a file is known by its unfinished
    warps or absent blocks, together with the tracer's statistics row or the empty line that the
    post-processor then leaves out.
    """

    name = "truncated-kernel"
    stands_alone = True
    repair = (
        "Groups it again if its raw file is whole. Otherwise cut and missing kernels at the end of "
        "the list leave it, and stay on disk. `--salvage` keeps the whole lines and makes them "
        "simulate."
    )

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        sign: tuple[str, Place] | None = None
        if isinstance(source, RawKernel):
            sign = source.truncation()
        elif source.container_error:
            sign = (
                (str(source.container_error), Place())
                if source.container_error.is_truncated
                else None
            )
        elif source.header.is_truncated:
            sign = ("it ends inside its header" if source.head else "it is empty", Place())
        elif isinstance(source, Kernel) and source.body:
            sign = _why_cut(source, source.body)
        if sign:
            cure = SALVAGE if _has_whole_lines(source) else DROP_BROKEN
            message = f"the kernel is cut short: {sign[0]}"
            yield Problem(message, sign[1], cure=cure, cause=_cause(source))


def _has_whole_lines(source: TraceFile) -> bool:
    if isinstance(source, RawKernel):
        return bool(source.totals and source.totals.lines)
    return bool(isinstance(source, Kernel) and source.body and source.body.filled_blocks)


def _cause(source: TraceFile) -> str:
    if isinstance(source, RawKernel):
        return "cut-raw"
    if source.header.is_truncated and source.text.container != "tracez":
        return "empty-file"
    return "cut" if source.text.container == "text" else f"cut-{source.text.container}"


def _why_cut(kernel: Kernel, body: Body) -> tuple[str, Place] | None:
    header, fragment = kernel.header, "no-newline" in body.anomalies
    if not (body.ends_in_block or body.blocks < header.blocks or body.unfinished_warps):
        return None
    # The scanner has not counted a fragment inside a block.
    end = Place(body.end_line - (not (fragment and body.ends_in_block)), body.end_offset - 1)
    blocks = f"{body.blocks:,} of its {header.blocks:,} blocks"
    if body.ends_in_block:
        end = end._replace(offset=body.end_offset) if fragment else end
        return f"it ends inside a block, and has {blocks}", end
    if not body.blocks and GRAMMAR_MARKS.isdisjoint(body.anomalies):
        return "it has a header and nothing else", end
    row = kernel.row
    if kernel.agrees_with_row():
        return None  # all that the tracer wrote is here
    state = f"{blocks} and {body.unfinished_warps:,} unfinished warps"
    if row and row.lines is None:
        return f"the tracer never finished its statistics row, and it has {state}", end
    # After a raw line without its newline, upstream writes one empty line less.
    if header.blank_lines == 2 and "cluster" not in body.anomalies and not row and _is_old(kernel):
        return f"it was grouped from a cut raw file, and has {state}", end
    in_order = body.span == (0, body.blocks - 1) and "block-repeated" not in body.anomalies
    lacks_blocks = body.blocks < header.blocks and GRAMMAR_MARKS.isdisjoint(body.anomalies)
    if lacks_blocks and (in_order or fragment or body.unfinished_warps):
        return f"it has {state if body.unfinished_warps else 'only the first ' + blocks}", end
    return None


def _is_old(kernel: Kernel) -> bool:
    return kernel.header.layout is not None and not kernel.header.layout.hopper
