import shlex
from collections.abc import Iterable, Iterator

from tracefix.rules.advice import SUBSTITUTE
from tracefix.rules.base import Dialect, Problem
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import before, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.patterns import lazy_pattern
from tracefix.trace.summaries import Shape

NO_REGISTER_VALUES = "require register value tracing"
_MODELLED_SYNCS = lazy_pattern(r"SYNCS\.(EXCH\.64|ARRIVE.*|PHASECHK\.TRANS64(\.TRYWAIT)?)")
_MODELLED_ARRIVAL = lazy_pattern(r"SYNCS\.ARRIVE\.TRANS64(\.RED)?|.*(ART0|A1T0|A0TR|A0TX|A0T1).*")
_ARRIVAL_WITHOUT_OPERAND = lazy_pattern("A1T0|A0T1")
_LDGSTS_ARRIVALS = ("ARRIVES.LDGSTSBAR.64.TRANSCNT", "ARRIVES.LDGSTSBAR.64.ARVCNT")
_MODELLED_FENCE = "FENCE.VIEW.ASYNC.S"
_GMMA_N = lazy_pattern(r"\w+\.\d+x(\d+)x\d+(\..*)?")
# Every N from 64 on is modelled.
_MODELLED_SMALL_N = (8, 16, 24, 32, 40, 56)


def _cause(name: str, *printed: str) -> Cause:
    # Older releases do not know these opcodes at all, which other rules report.
    return Cause(name, harmless(before("2.0")), fails(since("2.0"), *printed))


class UnsupportedVariant(BuiltInRule):
    """Release 2.0 knows the opcode, but not this variant of it.

    That release models only some forms of `SYNCS`, `ARRIVES` and `FENCE`, and some sizes of the
    GMMA instructions. It stops at any other. Compilers do emit such forms: `SYNCS.CCTL.IV` for
    `mbarrier.inval`, and `FENCE.VIEW.ASYNC.G` for `fence.proxy.async.global`.
    """

    name = "unsupported-variant"
    kind = "fit"
    example = """
        0100 ffffffff 1 R24 HGMMA.64x48x16.F32 ... <- N = 48 is not modelled
    """
    repair = "`--substitute OLD=NEW` replaces an opcode together with its modifiers."
    causes = (
        _cause("syncs-form", "Unsupported SYNCS instruction"),
        _cause("syncs-without-values", NO_REGISTER_VALUES),
        _cause("arrive-form", "Unsupported SYNCS ARRIVE variant"),
        _cause("syncs-operand", messages.SEGFAULT),
        _cause("unmirrored", "pending-thread-count lower 20 bits do not mirror"),
        _cause("arrives-form", "ARRIVES instruction is not a LDGSTS BARRIER instruction"),
        _cause("fence-form", "We only support proxy fence as for now"),
        _cause("gmma-shape", "Failed to extract M, N, K values", "Unsupported GMMA N size"),
    )
    policy = Policy.UNSUPPORTED_INPUT

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base == "SYNCS":
            yield from _check_syncs(shape)
        elif shape.opcode.startswith(_LDGSTS_ARRIVALS):
            if shape.mode == "none":
                yield _problem(shape, "has no addresses", "syncs-operand")
        elif shape.base == "ARRIVES":
            yield _problem(shape, "is a form of ARRIVES that is not modelled", "arrives-form")
        elif shape.base == "FENCE" and shape.opcode != _MODELLED_FENCE:
            problem = _problem(shape, "is a form of FENCE that is not modelled", "fence-form")
            # The bare opcode would stand for all of its forms, and keep their modifiers.
            has_modifiers = shape.opcode != shape.base
            fix = f"{SUBSTITUTE} {shlex.quote(shape.opcode)}={_MODELLED_FENCE}"
            yield problem._replace(cure=fix) if has_modifiers else problem
        elif "GMMA" in shape.base:
            size = _GMMA_N.fullmatch(shape.opcode)
            if not size or (int(size[1]) < 64 and int(size[1]) not in _MODELLED_SMALL_N):
                yield _problem(shape, "has a size that is not modelled", "gmma-shape")


def is_modelled_syncs(shape: Shape) -> bool:
    """Return whether a line is a form of SYNCS that release 2.0 has a model of."""
    return _MODELLED_SYNCS.fullmatch(shape.opcode) is not None


def _check_syncs(shape: Shape) -> Iterator[Problem]:
    is_arrival = "ARRIVE" in shape.opcode
    needs_second_source = shape.opcode.endswith(("EXCH.64", "TRYWAIT")) or (
        is_arrival and not _ARRIVAL_WITHOUT_OPERAND.search(shape.opcode)
    )
    if not is_modelled_syncs(shape):
        predicate = "is a form of SYNCS that is not modelled"
        if shape.has_values and shape.sources:
            yield _problem(shape, predicate, "syncs-form")
        else:
            predicate += ". The simulator asks for register values, but tracing again cannot help"
            yield _problem(shape, predicate, "syncs-without-values")
    elif is_arrival and not _MODELLED_ARRIVAL.fullmatch(shape.opcode):
        yield _problem(shape, "is a form of arrival that is not modelled", "arrive-form")
    elif shape.has_values and shape.active and needs_second_source and shape.sources < 2:
        yield _problem(shape, "lacks its second source register", "syncs-operand")
    elif shape.unmirrored:
        yield _problem(
            shape, "has a value whose two copies of the thread count differ", "unmirrored"
        )


def _problem(shape: Shape, predicate: str, cause: str) -> Problem:
    return Problem(f"{shape.opcode} {predicate}", cause=cause, subject=shape.opcode)
