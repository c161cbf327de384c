"""Rules on whether a release knows a kernel's architecture and instructions."""

from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules.common import DROP_BROKEN, fix_lines
from tracefix.rules.contract import Dialect, Problem, RefusedError, RepairOptions, Rule
from tracefix.simulators.opcodes import address_need, instruction_class, opcode
from tracefix.simulators.releases import Release
from tracefix.trace.edit import Action, Edit
from tracefix.trace.instruction import Instruction
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, Shape, Warp

# Stand-ins of about the same cost. LDGSTS as LDS has no destination, so it would go uncounted.
_SUBSTITUTES = {"F2FP": "F2F", "LDGSTS": "STS", "I2FP": "I2F", "F2IP": "F2I"}
_CLASS_SUBSTITUTES = {"float": "FADD", "integer": "IADD", "move": "MOV"}


def _names(releases: Iterable[Release]) -> tuple[str, ...]:
    return tuple(release.name for release in releases)


class UnsupportedArch(Rule):
    """The release has no opcode table for the kernel's binary version.

    No release accepts 72, 87, 89, 100 or 120, and only 2.0 accepts 90. The simulator stops at
    that kernel with exit status 0. A version that no GPU has means that the tracer's query of the
    driver failed: see `implausible-header`.
    """

    name = "unsupported-arch"
    kind = "fit"
    repair = "`--relabel N` changes the binary version, only if every opcode is in N's table."

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        version = kernel.header.binary_version
        lacking = [each for each in self.target.releases if version not in each.binary_versions]
        if not lacking or any(fault.key == "binary version" for fault in kernel.header.faults):
            return
        tables = lacking[-1].binary_versions
        nearest = max((known for known in tables if known < version), default=min(tables))
        message = f"binary version {version} has no opcode table"
        if not kernel.header.has_real_version:
            nearest = max(tables)
            message = (
                f"binary version {version} is no GPU's: the tracer left it uninitialised, and "
                "then 'shmem' and 'nregs' are not to be trusted either"
            )
        if unknown := self._unknown(kernel, nearest):
            message += f"; the table of {nearest} lacks {', '.join(unknown[:8])}"
        yield Problem(
            message,
            Place(kernel.header.line_of("binary version")),
            cure=None if unknown else f"--relabel {nearest}",
            cause="binary-version",
            releases=_names(lacking),
        )

    def _unknown(self, kernel: Kernel, version: int) -> list[str]:
        """The opcodes that no release with a table for that version knows."""
        readers = [each for each in self.target.releases if version in each.binary_versions]
        # Replay markers are for `unsupported-format` to remove.
        bases = {shape.base for shape, _ in kernel.shapes() if "REPLAY_" not in shape.base}
        return sorted(
            base for base in bases if not any(each.knows(base, version) for each in readers)
        )

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return kernel.body is not None and options.relabel not in (
            None,
            kernel.header.binary_version,
        )

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        old, new = kernel.header.binary_version, options.relabel or 0
        if unknown := self._unknown(kernel, new):
            raise RefusedError(
                f"not relabelled, since the table of {new} lacks {', '.join(unknown[:8])}"
            )
        action = Action(
            f"relabelled binary version {old} as {new}",
            f"instructions are timed as on sm_{new}, so what sm_{old} does differently is not "
            "modelled",
        )
        text = kernel.header.with_values({"binary version": str(new)})
        yield Edit(0, len(kernel.header.text), text, action)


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
            yield problem._replace(message=message, cause="opcode", releases=_names(lacking))
        modelling = [
            each
            for each in releases
            if each.knows(shape.base, version) and shape.base not in each.own_opcodes
        ]
        if shape.active and (shape.base == "LDGSTS" or address_need(shape.base) == "unmodelled"):
            cause = "ldgsts" if shape.base == "LDGSTS" else "unmodelled"
            message = f"{shape.base} has no memory model"
            yield problem._replace(message=message, cause=cause, releases=_names(modelling))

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
