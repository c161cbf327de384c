from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules._shared import DROP_BROKEN, SALVAGE, body_of, marked, substitute_all
from tracefix.rules.base import REPAIR, Problem, RepairOptions, Rule
from tracefix.trace import limits
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.raw import RawKernel
from tracefix.trace.summaries import Place

_INSTRUCTION = {
    "column": ("expected a decimal column before the pc, found {}", "shifted"),
    "pc": ("expected a pc of 4 or more hex digits, found {}", "shifted"),
    "mask": ("expected a mask of 8 hex digits, found {}", "shifted"),
    "operand-count": ("expected a number of registers, found {}", "shifted"),
    "register": ("expected a register, found {}", "bad-register"),
    "opcode": ("expected an opcode, found {}", "shifted"),
    "commit": ("expected the commit flag of a GMMA, found {}", "shifted"),
    "width": ("expected a memory width, found {}", "shifted"),
    "immediate": ("expected an immediate, found {}", None),
    "values": ("expected a group of 1 or 32 register values, found {}", "bad-values"),
    "surplus": ("the line ends in bytes that are not text: {}", None),
    "joined": ("a second instruction follows on this line: a newline is lost", "joined-lines"),
    "long-line": (f"the line is longer than the limit of {limits.LINE >> 20} MiB", None),
    "too-varied": (
        f"more than {limits.SHAPES:,} distinct forms of instruction: past the limit",
        None,
    ),
}


class BadInstruction(Rule):
    """A line is not an instruction in this kernel's layout.

    Every token is checked. When every line is wrong the columns are shifted: by the two that
    `TOOL_TRACE_CORE=1` adds, which no simulator reads, or by a header whose tracer version or
    `enable lineinfo` is not that of the lines. Tokens that a fork appends are accepted.
    """

    name = "bad-instruction"
    repair = "Removes the `TOOL_TRACE_CORE` columns. Otherwise `--drop-broken`."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header, body = kernel.header, body_of(kernel)
        if header.has_core_columns and body.shapes:
            message = "the lines start with the two columns of TOOL_TRACE_CORE=1"
            first = kernel.shapes()[0][1].place
            yield Problem(message, first, body.warp_instructions, REPAIR, cause="shifted")
        assert header.layout is not None
        expected = header.layout.id_columns + header.layout.lineinfo
        for problem in marked(kernel, _INSTRUCTION, DROP_BROKEN):
            if not body.warp_instructions and header.columns_seen not in (None, expected):
                problem = problem._replace(
                    message=f"the lines have {header.columns_seen} columns before the pc, but the "
                    f"header's tracer version and lineinfo announce {expected}"
                )
            yield problem

    def check_raw(self, raw: RawKernel) -> Iterable[Problem]:
        if raw.totals and raw.totals.unreadable[0]:
            times, line = raw.totals.unreadable
            yield Problem(
                "this raw line does not start with its block and warp", Place(line), times, SALVAGE
            )

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return severity == "error" and kernel.header.has_core_columns

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        pattern = rb"^((?:\d+ ){%d})\d+ \d+ " % kernel.header.tracer.id_columns
        action = Action("removed the core columns from {count} line{s}")
        return substitute_all(kernel, len(kernel.header.text), pattern, rb"\1", action)
