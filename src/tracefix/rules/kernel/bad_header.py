from collections.abc import Iterable

from tracefix.rules._shared import DROP_BROKEN
from tracefix.rules.base import Problem, Rule
from tracefix.simulators.opcodes import GENERIC_ACCESSES
from tracefix.trace import limits
from tracefix.trace.containers import unsupported_compressor
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place
from tracefix.trace.trace_file import TraceFile

_CAUSES = {
    "": "no-version",
    "binary version": "no-version",
    "block dim": "empty-block",
    "grid dim": "empty-grid",
    "format": "no-format-line",
}


class BadHeader(Rule):
    """The header lacks a key that the simulator needs, has a wrong value, or is no header at all.

    The simulator leaves what is missing uninitialised. Without a readable grid, block, tracer
    version and format line the rest of the file cannot be checked.
    """

    name = "bad-header"
    repair = "`--drop-broken` takes the kernel off the list."

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        header = source.header
        if header.is_truncated or unsupported_compressor(source.head):
            return
        for fault in header.faults:
            cause = _CAUSES.get(fault.key, "unset-value")
            cause = cause if fault.key or not header.layout else "unset-value"
            yield Problem(fault.message, Place(fault.line), cure=DROP_BROKEN, cause=cause)
        if isinstance(source, RawKernel) and header.layout and not source.is_readable:
            message = f"the grid has more warps than the limit of {limits.RAW_WARPS:,}"
            yield Problem(message, Place(header.line_of("grid dim")), cure=DROP_BROKEN)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        layout = kernel.header.layout
        if layout and not (layout.shared_base and layout.local_base):
            for _, use in kernel.shapes(
                lambda shape: shape.base in GENERIC_ACCESSES and shape.active
            ):
                message = "the header lacks a base address, so this generic access counts as shared"
                yield Problem(message, use.place, use.lines, severity="warning")
