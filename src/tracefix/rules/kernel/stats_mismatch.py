from collections.abc import Iterable

from tracefix.rules.anomalies import has_syntax_errors
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.compat.odd_warp import PADDED
from tracefix.rules.policy import Policy
from tracefix.trace.header_notes import CHANGES, as_item, read_note
from tracefix.trace.kernel import Kernel


class StatsMismatch(BuiltInRule):
    """A kernel has more or fewer instructions than the tracer's statistics file says.

    Lines were lost or edited, or the statistics file is from another run. This warning is expected
    after `--drop-after-exit`, `--salvage` and `select --blocks`. The LDGSTS lines that grouping
    drops are allowed for. Kernels from the 2.0 tracer with mbarriers or replay regions are not
    compared, because it drops spin-loop lines after counting them. Nor are kernels that
    `--pad-odd-warps` has changed.
    """

    name = "stats-mismatch"
    kind = "warning"
    example = """
        stats.csv:       kernel-1.trace, vecAdd, 1, 1, 1, 1, 32, 1, 1, 32, 6,6
        kernel-1.traceg: insts = 5
    """
    policy = Policy.CACHEABLE

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        row = kernel.row
        if not row or not row.lines or kernel.agrees_with_row() or has_syntax_errors(kernel):
            return
        may_spin = kernel.body.replay_markers or "SYNCS" in kernel.base_opcodes()
        if kernel.header.tracer.counts_dropped_lines and may_spin:
            return
        if as_item(PADDED) in read_note(kernel.header, CHANGES):
            return
        found = kernel.body.warp_instructions
        # A row that shares its line with those of a CUDA graph counts the graph's lines too.
        if row.launch is None and row.lines_lost(found):
            return
        yield Problem(f"the tracer counted {row.lines:,} instructions, but the file has {found:,}")
