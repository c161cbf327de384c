from collections.abc import Iterable

from tracefix.rules._shared import SALVAGE, LineRule
from tracefix.rules.base import Dialect, Problem, RepairOptions
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.summaries import Shape

_ZERO_REGISTER = "R255"


class TooManyOperands(LineRule):
    """A line has more than one destination or four sources.

    The tracer writes up to five sources and every release holds four, so a sound trace can abort
    it. If your fork holds more, say so under `fork` in the settings.
    """

    name = "too-many-operands"
    repair = (
        "Drops repeated registers and the zero register, which carry no dependency. `--salvage` "
        "drops the last operands if that is not enough."
    )

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        # The releases agree on these limits, and a fork raises them for all.
        release = self.target.releases[0]
        for noun, count, most in (
            ("sources", shape.sources, release.max_sources),
            ("destinations", shape.destinations, release.max_destinations),
        ):
            if count > most:
                message = f"{shape.opcode} has {count} {noun}, and the simulator holds {most}"
                yield Problem(message, cure=SALVAGE, cause=noun, subject=shape.base)

    def fix_line(self, line: Instruction, options: RepairOptions) -> Edit | None:
        release = self.target.releases[0]
        most_sources, most_destinations = release.max_sources, release.max_destinations
        if len(line.sources) <= most_sources and len(line.destinations) <= most_destinations:
            return None
        sources = _fewer(line.sources, most_sources)
        destinations = _fewer(line.destinations, most_destinations)
        action = Action("dropped repeated and zero registers from {count} line{s}")
        if len(sources) > most_sources or len(destinations) > most_destinations:
            if not options.salvage:
                return None
            action = Action(
                "dropped the last operands of {count} line{s}", "a dependency is lost on each"
            )
        text = line.with_registers(destinations[:most_destinations], sources[:most_sources])
        return Edit.replacing(line, text, action)


def _fewer(registers: list[str], most: int) -> list[str]:
    if len(registers) <= most:
        return registers
    distinct = list(dict.fromkeys(registers))
    return (
        distinct if len(distinct) <= most else [each for each in distinct if each != _ZERO_REGISTER]
    )
