from collections.abc import Iterable

from tracefix.display import plural
from tracefix.rules._salvage import Salvaged
from tracefix.rules._shared import (
    SALVAGE,
    STRUCTURE_MARKS,
    body_of,
)
from tracefix.rules.base import Problem
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place


class BlockCount(Salvaged):
    """The file has fewer or more blocks than its grid.

    The simulator reads as many blocks as the grid has, in file order. Blocks that are missing only
    from the end are `truncated-kernel`.
    """

    name = "block-count"
    repair = "`--salvage` sets the grid to the blocks that are there; or `--drop-broken`."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header, body = kernel.header, body_of(kernel)
        if body.blocks != header.blocks and STRUCTURE_MARKS.isdisjoint(body.anomalies):
            yield Problem(
                f"the grid has {plural(header.blocks, 'block')} and the file has {body.blocks:,}",
                Place(header.line_of("grid dim")),
                abs(body.blocks - header.blocks),
                SALVAGE,
                cause="extra-blocks" if body.blocks > header.blocks else "lacking-blocks",
            )
