from collections.abc import Iterable
from functools import partial

from tracefix.findings import Severity
from tracefix.rules._line_edits import fix_lines
from tracefix.rules.advice import DROP_BROKEN, DROP_BROKEN_TEXT, SUBSTITUTE
from tracefix.rules.base import Dialect, Problem, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.header_values import BINARY_VERSION, POSSIBLE_VALUES
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.opcodes import address_need, instruction_class, is_replay_marker
from tracefix.simulators.releases import ALL_RELEASES, Release, before, release_names, since
from tracefix.simulators.symptoms import Cause, fails, harmless
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Shape, Warp

# Replacements of about the same cost. An LDGSTS has no destination, and the simulator does not
# count an LDS without one, so STS replaces it. REDG is Hopper's name for a global RED.
_SUBSTITUTES = {"F2FP": "F2F", "LDGSTS": "STS", "I2FP": "I2F", "F2IP": "F2I", "REDG": "RED"}
_SUBSTITUTES_BY_CLASS = {"float": "FADD", "integer": "IADD", "move": "MOV"}
_NO_MEMORY_SPACE = "generate_mem_accesses(): " + messages.assertion("0")


class UnknownOpcode(BuiltInRule):
    """An opcode is not in the release's table for this binary version, or has no memory model.

    The usual ones are `F2FP` and `LDGSTS` on release 1.2. If your fork knows the opcode, say so
    under `fork` in the settings.
    """

    name = "unknown-opcode"
    kind = "fit"
    example = """
        0010 ffffffff 1 R2 F2FP.PACK_AB 2 R1 R3 0 <- unknown to release 1.2
    """
    repair = f"`--substitute OLD=NEW` replaces an opcode. {DROP_BROKEN_TEXT}"
    causes = (
        Cause("opcode", fails(ALL_RELEASES, *messages.UNDEFINED_INSTRUCTION)),
        Cause("unmodelled", fails(ALL_RELEASES, _NO_MEMORY_SPACE)),
        Cause("ldgsts", fails(before("1.3"), _NO_MEMORY_SPACE), harmless(since("1.3"))),
    )
    policy = Policy.SHARES_FIX

    def check_shape(self, shape: Shape, dialect: Dialect) -> Iterable[Problem]:
        base, version = shape.base, dialect.binary_version
        if is_replay_marker(base):
            return
        tables = [(release, _table_for(release, version)) for release in self.target.all_releases]
        lacking = [(release, table) for release, table in tables if not release.knows(base, table)]
        if lacking:
            chosen = [table for release, table in lacking if release in self.target.releases]
            table = (chosen or [version])[-1]
            message = f"{base} is not in the opcode table for binary version {table}"
            if table != version:
                message += ", the nearest that the simulator has"
            yield _problem(shape, message, "opcode", [release for release, _ in lacking])
        if shape.active and (base == "LDGSTS" or address_need(base) == "unmodelled"):
            decoding = [
                release
                for release in self.target.all_releases
                if release.knows(base, version) and base not in release.fork_opcodes
            ]
            cause = "ldgsts" if base == "LDGSTS" else "unmodelled"
            yield _problem(shape, f"the simulator has no memory model for {base}", cause, decoding)

    def fixes_without_finding(self, options: RepairOptions) -> bool:
        return bool(options.substitute)

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return bool(options.substitute) and any(
            _substitution_for(shape.opcode, options) for shape, _ in kernel.shapes()
        )

    def fix_warp(self, warp: Warp, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        # With one substitution, the lines without that opcode need not be parsed.
        containing = options.substitute[0][0].encode() if len(options.substitute) == 1 else b""
        return fix_lines(warp, kernel, partial(_substitute, options=options), containing)


def substitution_action(old: str, new: str) -> Action:
    """Return how the report words the replacement of one opcode with another."""
    return Action(
        f"replaced {old} with {new} on {{count}} line{{s}}",
        f"those lines get the latency, execution unit and memory behaviour of {new}",
    )


def substitution_flag(shape: Shape) -> str | None:
    """Return the flag that replaces an opcode with one of about the same cost, if there is one."""
    # Only the user can say what should replace a memory access, a branch or a tensor operation.
    substitute = _SUBSTITUTES.get(shape.base)
    if not substitute and shape.mode == "none":
        substitute = _SUBSTITUTES_BY_CLASS.get(instruction_class(shape.base))
    return f"{SUBSTITUTE} {shape.base}={substitute}" if substitute else None


def _table_for(release: Release, version: int) -> int:
    """Return the binary version as which a release would run a kernel, after any header repair."""
    if version in release.binary_versions or version in POSSIBLE_VALUES[BINARY_VERSION]:
        return release.nearest_binary_version(version)
    return max(release.binary_versions)


def _problem(shape: Shape, message: str, cause: str, releases: list[Release]) -> Problem:
    fix = substitution_flag(shape) or DROP_BROKEN
    return Problem(
        message, fix=fix, cause=cause, releases=release_names(releases), subject=shape.base
    )


def _substitute(line: Instruction, options: RepairOptions) -> Edit | None:
    substitution = _substitution_for(line.opcode, options)
    if substitution is None:
        return None
    old, new = substitution
    text = line.with_opcode(new + line.opcode.removeprefix(old))
    return Edit.replacing(line, text, substitution_action(old, new))


def _substitution_for(full_opcode: str, options: RepairOptions) -> tuple[str, str] | None:
    """Return the pair whose OLD is the opcode's base, with as many modifiers as the user gave."""
    for old, new in options.substitute:
        # If NEW only adds modifiers, a line that already has them is left alone.
        is_done = _starts_with(new, old) and _starts_with(full_opcode, new)
        if _starts_with(full_opcode, old) and not is_done:
            return old, new
    return None


def _starts_with(full_opcode: str, prefix: str) -> bool:
    return f"{full_opcode}.".startswith(f"{prefix}.")
