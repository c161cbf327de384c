from collections.abc import Iterable

from tracefix.rules._shared import DROP_BROKEN, marked
from tracefix.rules.base import Dialect, Problem, Rule
from tracefix.simulators import opcodes
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, decode_shape

_MARKS = {
    "address-mode": ("expected address mode 0, 1 or 2, found {}", "address-mode"),
    "address": ("the addresses do not match the mask and the mode, at {}", "address-count"),
    "tma": ("the TMA form breaks off at {}", "address-mode"),
}
_OLD_TRACER = "; tracers up to the 1.2 tag wrote the addresses of lanes that were predicated off"


class BadAddresses(Rule):
    """A memory instruction's addresses do not fit its mask, or it has none.

    The simulator takes missing steps for 0 and says nothing. Tracers up to the 1.2 tag listed
    the addresses of lanes that the predicate had turned off; in a trace of version 3 or older,
    surplus addresses and a stride over a mask with gaps are therefore a warning.
    """

    name = "bad-addresses"
    repair = "`--drop-broken` takes the kernel off the list."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.mode == "none" and opcodes.address_need(shape.base) == "required":
            message = f"{shape.opcode} has width 0 and no addresses"
            yield Problem(message, cure=DROP_BROKEN, cause="no-addresses")
        elif shape.gapped:
            yield _mismatch("a stride cannot describe a mask with gaps", dialect.tracer_version)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        yield from marked(kernel, _MARKS, DROP_BROKEN)
        # A fork may append numbers to every line, so lines without addresses set the standard.
        shapes = list(map(decode_shape, kernel.body.shapes))
        usual = {shape.numbers for shape in shapes if shape.mode == "none"}
        listed = {shape.numbers for shape in shapes if shape.lists_addresses}
        if listed <= usual or not usual or kernel.header.has_fork_fields:
            return
        for shape, use in kernel.shapes(lambda shape: shape.lists_addresses):
            if shape.numbers not in usual:
                more = "more" if shape.numbers > max(usual) else "fewer"
                problem = _mismatch(
                    f"{more} addresses than the mask has lanes", kernel.header.tracer_version
                )
                yield problem._replace(at=use.place, times=use.lines)


def _mismatch(message: str, tracer_version: int) -> Problem:
    if tracer_version <= 3:
        return Problem(message + _OLD_TRACER, severity="warning")
    return Problem(message, cure=DROP_BROKEN, cause="address-count")
