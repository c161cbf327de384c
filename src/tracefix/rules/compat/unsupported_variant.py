import re
from collections.abc import Iterable, Iterator

from tracefix.rules.base import Dialect, Problem, Rule
from tracefix.trace.summaries import Shape

_SYNCS = re.compile(r"SYNCS\.(EXCH\.64|ARRIVE.*|PHASECHK\.TRANS64(\.TRYWAIT)?)")
_ARRIVE = re.compile(r"SYNCS\.ARRIVE\.TRANS64(\.RED)?|.*(ART0|A1T0|A0TR|A0TX|A0T1).*")
_GMMA_SIZE = re.compile(r"\w+\.\d+x(\d+)x\d+(\..*)?")
_SMALL_GMMA = (8, 16, 24, 32, 40, 56)


class UnsupportedVariant(Rule):
    """Release 2.0 knows the opcode, but not this form of it.

    It models some forms of `SYNCS` and some sizes of the GMMA instructions, and stops at the rest.
    """

    name = "unsupported-variant"
    kind = "fit"
    repair = "`--substitute OLD=NEW` replaces an opcode with its modifiers."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        for cause, message in _variant_faults(shape):
            yield Problem(f"{shape.opcode} {message}", cause=cause, subject=shape.opcode)


def _variant_faults(shape: Shape) -> Iterator[tuple[str, str]]:
    opcode = shape.opcode
    if shape.base == "SYNCS":
        needs_second = "EXCH" in opcode or (
            "ARRIVE" in opcode and not re.search("A1T0|A0T1|A0TX", opcode)
        )
        if not _SYNCS.fullmatch(opcode):
            yield "syncs-form", "is a form of SYNCS that is not modelled"
        elif "ARRIVE" in opcode and not _ARRIVE.fullmatch(opcode):
            yield "arrive-form", "is a form of arrival that is not modelled"
        elif shape.has_values and shape.active and needs_second and shape.sources < 2:
            yield "syncs-operand", "lacks its second source"
        elif shape.unmirrored:
            yield "unmirrored", "has a value whose two copies of the thread count differ"
    elif opcode.startswith(("ARRIVES.LDGSTSBAR.64.TRANSCNT", "ARRIVES.LDGSTSBAR.64.ARVCNT")):
        if shape.mode == "none":
            yield "syncs-operand", "has no addresses"
    elif "GMMA" in shape.base:
        size = _GMMA_SIZE.fullmatch(opcode)
        if not size or (int(size[1]) < 64 and int(size[1]) not in _SMALL_GMMA):
            yield "gmma-shape", "has a size that is not modelled"
