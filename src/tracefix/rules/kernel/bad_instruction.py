import re
from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules._line_edits import substitute_in_body
from tracefix.rules.advice import DROP_BROKEN, DROP_BROKEN_TEXT, SALVAGE
from tracefix.rules.anomalies import Wording, problems_from_anomalies
from tracefix.rules.base import REPAIR, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import WRONG_RESULTS, Cause, fails, harmless, may_fail, silently
from tracefix.trace import limits
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place

# The scanner finds these in line.c, as it parses each line.
_WORDINGS = {
    "column": Wording("expected a decimal column before the PC, found {}", "shifted"),
    "pc": Wording("expected a PC in hex, of up to 32 bits, found {}", "shifted"),
    "mask": Wording("expected an active mask in hex, of up to 32 bits, found {}", "shifted"),
    "operand-count": Wording("expected a number of registers, found {}", "shifted"),
    "register": Wording("expected a register, found {}", "bad-register"),
    "opcode": Wording("expected an opcode, found {}", "shifted"),
    "commit": Wording("expected the commit flag of a GMMA, found {}", "shifted"),
    "width": Wording("expected a memory width, found {}", "shifted"),
    "immediate": Wording("expected an immediate, found {}", "no-immediate"),
    "ends-early": Wording(
        "expected an immediate, found {}. This is the warp's last line, so the kernel may have "
        "been grouped from a truncated raw file",
        "no-immediate",
    ),
    "values": Wording("expected a group of 1 or 32 register values, found {}", "bad-values"),
    "surplus": Wording("the line ends in bytes that are not text: {}"),
    "joined": Wording("two instructions are on this line, so a newline is missing", "joined-lines"),
    "long-line": Wording(f"the line is longer than the limit of {limits.LINE >> 20} MiB"),
    "too-varied": Wording(
        f"the kernel has more distinct instruction forms than the limit of {limits.SHAPES:,}"
    ),
}
_MASK_DIGIT = {
    "mask-digit": Wording(
        "the active mask {} does not have 8 digits, as the others do", "mask-digit"
    )
}
_TOLERATED = {
    "unused-immediate": Wording(
        "expected a decimal immediate, found {}. The simulator does not use this opcode's immediate"
    ),
    "opcode-twice": Wording(
        "the opcode is repeated, in {}. The simulator ignores the rest of the line, which has no "
        "source registers or addresses"
    ),
    "unread": Wording(
        "expected a memory width, found {}. The simulator takes that for 0 and ignores the rest "
        "of the line, so make sure that the number of source registers is right"
    ),
}


class BadInstruction(BuiltInRule):
    """A line is not a valid instruction in this kernel's layout.

    Every token is checked. Any spelling that the simulator reads correctly is accepted, such as a
    short PC or mask, and so are tokens that a fork appends. But a mask of 7 or 9 digits, among
    masks of 8, has probably lost or gained a digit. That is an error if a statistics file names the
    kernel or other masks are padded with zeros, and otherwise a warning.

    A flaw is a warning if the simulator needs nothing from there on: text in place of a memory
    width of 0, a repeated opcode, or an immediate that is missing or not decimal. Only `BAR` and
    `DEPBAR` need theirs, except in a trace from the 2.0 tracer. A line that ends early is still an
    error where truncation could have lost more: right after the addresses of active lanes, and as
    the last line of a warp.

    `RZ` is an error, because the simulator then uses an uninitialised register number. Write
    `R255`.

    If every line is invalid, the columns are shifted: either by the two that `TOOL_TRACE_CORE=1`
    adds, which no simulator reads, or because the header's tracer version or `enable lineinfo` does
    not match the lines.
    """

    name = "bad-instruction"
    example = """
        0010 ffffffff 1 X2 MOV 0 0                <- X2 is not a register
    """
    repair = f"Removes the `TOOL_TRACE_CORE` columns. Otherwise {DROP_BROKEN_TEXT}"
    causes = (
        Cause("joined-lines", fails(ALL_RELEASES, messages.SEGFAULT, messages.LANES_STILL_ACTIVE)),
        Cause(
            "shifted",
            may_fail(
                ALL_RELEASES,
                messages.TOO_MANY_SOURCES,
                messages.TOO_MANY_DESTINATIONS,
                messages.SEGFAULT,
                messages.UNDEFINED_INSTRUCTION[1],
                otherwise=WRONG_RESULTS,
            ),
        ),
        Cause("no-immediate", silently(ALL_RELEASES, "runs, with 0 for what the line has lost")),
        Cause("mask-digit", silently(ALL_RELEASES, "runs, with the wrong lanes active")),
        Cause(
            "bad-register",
            silently(before("2.0"), WRONG_RESULTS),
            fails(since("2.0"), messages.INVALID_ARGUMENT),
        ),
        Cause(
            "bad-values",
            harmless(before("2.0")),
            fails(since("2.0"), "Invalid number of distinct values"),
        ),
    )
    policy = (
        Policy.CACHEABLE
        | Policy.INVALIDATES_COUNTS
        | Policy.SALVAGEABLE_RAW
        | Policy.AFFECTS_READER
        | Policy.NEEDS_STATISTICS
    )

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header, body = kernel.header, kernel.body
        if header.has_core_columns and body.shapes:
            _, first_use = kernel.shapes()[0]
            message = "each line starts with the two extra columns of TOOL_TRACE_CORE=1"
            yield Problem(message, first_use.place, body.valid_lines, fix=REPAIR, cause="shifted")
        expected = kernel.layout.columns_before_pc
        is_shifted = not body.warp_instructions and header.columns_seen not in (None, expected)
        for problem in problems_from_anomalies(kernel, _WORDINGS, DROP_BROKEN):
            if is_shifted:
                problem = problem._replace(
                    message=f"the lines have {header.columns_seen} columns before the PC, "
                    f"but the header's tracer version and lineinfo setting require {expected}"
                )
            yield problem
        yield from _damaged_masks(kernel)
        for problem in problems_from_anomalies(kernel, _TOLERATED, None):
            yield problem._replace(severity="warning")

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        if raw.totals:
            times, line = raw.totals.unreadable
            if times:
                message = "this raw line does not start with its thread block and warp ids"
                yield Problem(message, Place(line), times, fix=SALVAGE)

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return severity == "error" and kernel.header.has_core_columns

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        pattern = re.compile(rb"(?m)^((?:\d+ ){%d})\d+ \d+ " % kernel.header.tracer.id_columns)
        action = Action("removed the TOOL_TRACE_CORE columns from {count} line{s}")
        return substitute_in_body(kernel, pattern, rb"\1", action)


def _damaged_masks(kernel: Kernel) -> Iterable[Problem]:
    """Yield the problem of masks with 7 or 9 digits, unless a generator may have meant them."""
    body = kernel.body
    # Masks of further widths show a generator, unless a tracer's statistics file names the kernel.
    if body.times("other-mask") and not kernel.row:
        return
    for problem in problems_from_anomalies(kernel, _MASK_DIGIT, DROP_BROKEN):
        # A zero mask of 8 digits shows that the writer pads its masks.
        if kernel.row or kernel.shapes(lambda shape: not shape.active):
            yield problem
        else:
            yield Problem(problem.message, problem.at, problem.times, severity="warning")
