from collections.abc import Iterable

from tracefix.rules.advice import SALVAGE
from tracefix.rules.base import Dialect, Problem, RepairOptions
from tracefix.rules.built_in import LineRule
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import Cause, fails
from tracefix.simulators.target import Target
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.summaries import Shape

_ZERO_REGISTER = "R255"
_DROPPED_REDUNDANT = Action("dropped repeated and zero registers from {count} line{s}")
_DROPPED_LAST = Action(
    "dropped the last operands of {count} line{s}", "each of those lines loses a dependency"
)


class TooManyOperands(LineRule):
    """A line has more than one destination register or more than four source registers.

    The tracer writes up to five sources and every release has room for four, so a valid trace can
    abort the simulator. If your fork has room for more, say so under `fork` in the settings.
    """

    name = "too-many-operands"
    example = """
        0010 ffffffff 1 R2 IMAD 5 R1 R3 R4 R5 R6 0
    """
    repair = (
        "Drops repeated registers and the zero register, which carry no dependency. If that is not "
        "enough, `--salvage` drops the last operands."
    )
    causes = (
        Cause("sources", fails(ALL_RELEASES, messages.TOO_MANY_SOURCES)),
        Cause("destinations", fails(ALL_RELEASES, messages.TOO_MANY_DESTINATIONS)),
    )

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._max_sources = min(release.max_sources for release in target.releases)
        self._max_destinations = min(release.max_destinations for release in target.releases)

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        for operands, count, maximum in (
            ("sources", shape.sources, self._max_sources),
            ("destinations", shape.destinations, self._max_destinations),
        ):
            if count > maximum:
                message = (
                    f"{shape.opcode} has {count} {operands}, but the simulator allows {maximum}"
                )
                yield Problem(message, fix=SALVAGE, cause=operands, subject=shape.base)

    def fix_line(self, line: Instruction, options: RepairOptions) -> Edit | None:
        if self._fit(line.destinations, line.sources):
            return None
        destinations = _without_redundant(line.destinations, self._max_destinations)
        sources = _without_redundant(line.sources, self._max_sources)
        if self._fit(destinations, sources):
            return Edit.replacing(
                line, line.with_registers(destinations, sources), _DROPPED_REDUNDANT
            )
        if not options.salvage:
            return None
        text = line.with_registers(
            destinations[: self._max_destinations], sources[: self._max_sources]
        )
        return Edit.replacing(line, text, _DROPPED_LAST)

    def _fit(self, destinations: list[str], sources: list[str]) -> bool:
        return len(destinations) <= self._max_destinations and len(sources) <= self._max_sources


def _without_redundant(registers: list[str], maximum: int) -> list[str]:
    """Drop repeated registers, and then the zero register, but only as far as is needed."""
    if len(registers) > maximum:
        registers = list(dict.fromkeys(registers))
    if len(registers) > maximum:
        registers = [register for register in registers if register != _ZERO_REGISTER]
    return registers
