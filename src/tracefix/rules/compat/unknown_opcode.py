from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules._shared import DROP_BROKEN, fix_lines, release_names
from tracefix.rules.base import Dialect, Problem, RepairOptions, Rule
from tracefix.simulators.opcodes import address_need, instruction_class, opcode
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp

# Stand-ins of about the same cost. LDGSTS as LDS has no destination, so it would go uncounted.
_SUBSTITUTES = {"F2FP": "F2F", "LDGSTS": "STS", "I2FP": "I2F", "F2IP": "F2I"}
_CLASS_SUBSTITUTES = {"float": "FADD", "integer": "IADD", "move": "MOV"}


class UnknownOpcode(Rule):
    """An opcode is not in the release's table for this binary version, or has no memory model.

    `F2FP` and `LDGSTS` on release 1.2 are the usual ones. If your fork knows the opcode, say so
    under `fork` in the settings.
    """

    name = "unknown-opcode"
    kind = "fit"
    repair = "`--substitute OLD=NEW` replaces an opcode; or `--drop-broken`."

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        if shape.base.startswith("REPLAY_"):
            return
        version, releases = dialect.binary_version, self.target.releases
        # Without a table for this version, only an opcode that nobody knows stands out.
        lacking = [
            each
            for each in releases
            if not each.knows(shape.base, version)
            and (version in each.binary_versions or opcode(shape.base) is None)
        ]
        problem = Problem("", cure=_cure(shape), subject=shape.base)
        if lacking:
            message = f"{shape.base} is not in the opcode table for binary version {version}"
            yield problem._replace(message=message, cause="opcode", releases=release_names(lacking))
        modelling = [
            each
            for each in releases
            if each.knows(shape.base, version) and shape.base not in each.own_opcodes
        ]
        if shape.active and (shape.base == "LDGSTS" or address_need(shape.base) == "unmodelled"):
            cause = "ldgsts" if shape.base == "LDGSTS" else "unmodelled"
            message = f"{shape.base} has no memory model"
            yield problem._replace(message=message, cause=cause, releases=release_names(modelling))

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return kernel.body is not None and any(
            _substituted(shape.opcode, options)
            for shape, _ in (kernel.shapes() if options.substitute else ())
        )

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        def fix(line: Instruction) -> Edit | None:
            if not (found := _substituted(line.opcode, options)):
                return None
            old, new = found
            accuracy = f"those lines get the latency, execution unit and memory behaviour of {new}"
            action = Action(f"replaced {old} with {new} on {{count}} line{{s}}", accuracy)
            return Edit.replacing(
                line, line.with_opcode(new + line.opcode.removeprefix(old)), action
            )

        only = options.substitute[0][0].encode() if len(options.substitute) == 1 else b""
        return fix_lines(warp, kernel, only, fix)


def _cure(shape: Shape) -> str:
    """Only the user can say what should stand in for an access, a branch or a tensor operation."""
    stand_in = _SUBSTITUTES.get(shape.base)
    if not stand_in and shape.mode == "none":
        stand_in = _CLASS_SUBSTITUTES.get(instruction_class(shape.base))
    return f"--substitute {shape.base}={stand_in}" if stand_in else DROP_BROKEN


def _substituted(text: str, options: RepairOptions) -> tuple[str, str] | None:
    """OLD is a base opcode, with as many of its modifiers as the user gave. The rest are kept."""
    for old, new in options.substitute:
        # Where NEW only adds modifiers, a line that has them already is left alone.
        if _starts_with(text, old) and not (_starts_with(new, old) and _starts_with(text, new)):
            return old, new
    return None


def _starts_with(text: str, front: str) -> bool:
    return f"{text}.".startswith(f"{front}.")
