import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby

from tracefix.findings import Severity
from tracefix.rules._salvage import SalvagedRule
from tracefix.rules._shared import (
    DROP_BROKEN_TEXT,
    SALVAGE,
    Wording,
    has_syntax_errors,
    problems_from_anomalies,
)
from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import MISSING_WARP, Cause, fails, may_fail, silently
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Warp

# The scanner finds these in scanner.c, at each `warp` line and at the end of each thread block.
_WORDINGS = {
    "warp-range": Wording(
        "the thread block has too few threads for a warp with this id", "warp-range"
    ),
    "warp-repeated": Wording(
        "an earlier warp of this thread block has the same id", "repeated-warp"
    ),
    "warp-missing": Wording("the thread block that ends here lacks this warp", "lacking-warp"),
}
_COPIED = {
    "warp-repeated": Wording(
        "this warp is an exact copy of an earlier one in its thread block, so `stats` and `export` "
        "count its instructions twice",
        "copied-warp",
    )
}
_DROPPED_COPY = Action("dropped {count} repeated warp{s}")


class WarpId(SalvagedRule):
    """A thread block lacks a warp, has one twice, or has more warps than its threads fill.

    An exact copy of a warp, in a thread block that lacks none, is only a warning.
    """

    name = "warp-id"
    example = """
        -block dim = (64,1,1)
        warp = 0
        #END_TB                                   <- warp 1 is missing
    """
    repair = (
        "Drops exact copies. `--salvage` drops other extra warps and fills in missing ones. "
        f"{DROP_BROKEN_TEXT}"
    )
    causes = (
        Cause(
            "repeated-warp",
            may_fail(ALL_RELEASES, messages.EMPTY_WARP, otherwise="runs only the later of the two"),
        ),
        Cause("copied-warp", silently(ALL_RELEASES, "runs the warp once", "warning")),
        Cause("warp-range", fails(ALL_RELEASES, messages.SEGFAULT)),
        Cause("lacking-warp", *MISSING_WARP),
    )
    policy = Policy.CACHEABLE | Policy.REPORTED_AT_BLOCK_END

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        if not _has_only_copies(kernel):
            return problems_from_anomalies(kernel, _WORDINGS, SALVAGE)
        problems = problems_from_anomalies(kernel, _COPIED, REPAIR)
        return [problem._replace(severity="warning") for problem in problems]

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        is_lossless = severity is not None and _has_only_copies(kernel)
        return is_lossless or super().wants_fix(severity, kernel, options)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        return (
            _drop_copies(kernel)
            if _has_only_copies(kernel)
            else super().fix_kernel(kernel, options)
        )


def _has_only_copies(kernel: Kernel) -> bool:
    """Return whether some warps are repeated exactly, and the warp ids have no other fault."""
    if _WORDINGS.keys() & kernel.body.anomalies != {"warp-repeated"} or has_syntax_errors(kernel):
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
    digest = hashlib.sha256()
    for piece in kernel.text.read(warp.start, warp.end):
        digest.update(piece)
    return warp.id, warp.declared, digest.digest()


def _drop_copies(kernel: Kernel) -> Iterator[Edit]:
    """Yield the edits that remove each repeated warp, with the empty lines before it."""
    previous_end = 0
    for warp in kernel.warps():
        if warp.surplus:
            yield Edit(previous_end, warp.end, b"", _DROPPED_COPY)
        previous_end = warp.end
