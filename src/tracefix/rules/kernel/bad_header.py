from collections.abc import Iterable

from tracefix.rules.advice import DROP_BROKEN, DROP_BROKEN_TEXT
from tracefix.rules.base import Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.opcodes import GENERIC_ACCESSES
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import SKIPS_THE_REST, Cause, fails, hangs, may_fail, silently
from tracefix.trace import limits
from tracefix.trace.containers import unsupported_compressor
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place
from tracefix.trace.trace_file import TraceFile

_CAUSE_BY_KEY = {
    "binary version": "no-version",
    "block dim": "empty-block",
    "grid dim": "empty-grid",
    "format": "no-format-line",
    "kernel name": "empty-name",
}


class BadHeader(BuiltInRule):
    """The header lacks a key that the simulator needs, has an invalid value, or is not a header.

    The simulator leaves a missing value uninitialised. Without a readable grid, block, tracer
    version and format line, the rest of the file cannot be checked.

    Text after a value is valid, since the simulator ignores it, unless it has more of the number's
    digits, as in `1,024`. A letter right after the value, as in `48K`, is a warning. So is any
    other line that the simulator cannot read and does not need.
    """

    name = "bad-header"
    example = """
        -grid dim = (0,1,1)                       <- no thread blocks
        -shmem = lots                             <- not a number
    """
    repair = DROP_BROKEN_TEXT
    causes = (
        Cause(
            "unset-value",
            may_fail(
                ALL_RELEASES,
                messages.TOO_FEW_RESOURCES,
                otherwise="runs with an uninitialised value",
            ),
        ),
        Cause(
            "no-version", fails(ALL_RELEASES, messages.UNSUPPORTED_VERSION, remark=SKIPS_THE_REST)
        ),
        Cause("empty-block", fails(ALL_RELEASES, messages.FLOATING_POINT_EXCEPTION)),
        Cause("empty-grid", hangs(before("1.3")), silently(since("1.3"), "simulates nothing")),
        Cause("no-format-line", fails(ALL_RELEASES, messages.OUTSIDE_THREAD_BLOCK)),
        Cause("empty-name", fails(ALL_RELEASES, "basic_string::substr")),
    )
    policy = Policy.CACHEABLE | Policy.AFFECTS_READER

    def check_file(self, source: TraceFile) -> Iterable[Problem]:
        header = source.header
        # Other rules explain these better.
        if header.is_truncated or unsupported_compressor(source.head):
            return
        for fault in header.faults:
            cause = _CAUSE_BY_KEY.get(fault.key, "unset-value")
            if not fault.key and not header.layout:
                cause = "no-version"  # The simulator finds no key at all.
            yield Problem(fault.message, Place(fault.line), fix=DROP_BROKEN, cause=cause)
        for line in header.ignored:
            yield Problem(line.message, Place(line.line), severity="warning")

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        if raw.header.layout and not raw.is_readable:
            message = f"the grid has more warps than the limit of {limits.RAW_WARPS:,}"
            yield Problem(message, Place(raw.header.line_of("grid dim")), fix=DROP_BROKEN)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        if kernel.header.base_addresses:
            return
        message = "the header lacks a base address, so this generic access is simulated as shared"
        for _, use in kernel.shapes(lambda shape: shape.base in GENERIC_ACCESSES and shape.active):
            yield Problem(message, use.place, use.lines, severity="warning")
