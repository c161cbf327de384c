from collections.abc import Iterable

from tracefix.rules.advice import DROP_BROKEN, DROP_BROKEN_TEXT
from tracefix.rules.anomalies import Wording, problems_from_anomalies
from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.opcodes import address_need
from tracefix.simulators.releases import ALL_RELEASES, before, since
from tracefix.simulators.symptoms import Cause, fails, silently
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, decode_shape
from tracefix.trace.tracers import Tracer, tracer_of

# The scanner finds these in line.c, as it parses a line's addresses.
_WORDINGS = {
    "address-mode": Wording("expected address mode 0, 1 or 2, found {}", "address-mode"),
    "address": Wording(
        "the addresses do not match the active mask and the address mode, at {}", "address-count"
    ),
    "tma": Wording("the TMA address fields are invalid at {}", "address-mode"),
}


class BadAddresses(BuiltInRule):
    """A memory instruction's addresses do not match its active mask, or it has none.

    The simulator takes a missing address delta to be 0, without a message. Tracers up to the 1.2
    tag also wrote the addresses of lanes that the predicate had turned off. In a trace of version 3
    or older, extra addresses and a stride over a mask with gaps are therefore only a warning.
    """

    name = "bad-addresses"
    example = """
        0010 0000000f 1 R2 LDG.E 1 R4 4 2 0x7f0000001000 4    <- 4 lanes, 2 addresses
    """
    repair = DROP_BROKEN_TEXT
    causes = (
        Cause(
            "address-mode",
            silently(before("2.0"), "runs, with address 0 for every lane of the line"),
            fails(since("2.0"), messages.UNSUPPORTED_ADDRESS_MODE),
        ),
        Cause("address-count", silently(ALL_RELEASES, "runs, with wrong addresses")),
        Cause("no-addresses", fails(ALL_RELEASES, messages.assertion("data_size > 0"))),
    )
    policy = Policy.CACHEABLE | Policy.INVALIDATES_COUNTS | Policy.AFFECTS_READER

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.mode == "none" and address_need(shape.base) == "required":
            message = f"{shape.opcode} has memory width 0 and no addresses"
            yield Problem(message, fix=DROP_BROKEN, cause="no-addresses")
        elif shape.gapped:
            tracer = tracer_of(dialect.tracer_version, dialect.hopper)
            yield _mismatch("a stride cannot describe an active mask with gaps", tracer)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        yield from problems_from_anomalies(kernel, _WORDINGS, DROP_BROKEN)
        # A fork may append numbers to every line, so the lines without addresses show how many
        # numbers should follow the last address.
        shapes = list(map(decode_shape, kernel.body.shapes))
        expected = {shape.numbers for shape in shapes if shape.mode == "none"}
        found = {shape.numbers for shape in shapes if shape.lists_addresses}
        if found <= expected or not expected or kernel.header.has_fork_fields:
            return
        for shape, use in kernel.shapes(lambda shape: shape.lists_addresses):
            if shape.numbers not in expected:
                more = "more" if shape.numbers > max(expected) else "fewer"
                message = f"the line has {more} addresses than active lanes"
                yield _mismatch(message, kernel.header.tracer)._replace(
                    at=use.place, times=use.lines
                )


def _mismatch(message: str, tracer: Tracer) -> Problem:
    if tracer.may_write_inactive_addresses:
        message += "; tracers up to the 1.2 tag also wrote the addresses of inactive lanes"
        return Problem(message, severity="warning")
    return Problem(message, fix=DROP_BROKEN, cause="address-count")
