from collections.abc import Iterable
from functools import lru_cache

from tracefix.findings import Severity
from tracefix.rules.advice import DROP_BROKEN, FORK_ADVICE
from tracefix.rules.base import Problem, RefusedError, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.compat.unknown_opcode import substitution_flag
from tracefix.rules.header_values import BINARY_VERSION, header_edit
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.opcodes import is_replay_marker
from tracefix.simulators.releases import ALL_RELEASES, release_names
from tracefix.simulators.symptoms import SKIPS_THE_REST, Cause, fails
from tracefix.simulators.target import Target
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place, decode_shape

_MAX_NAMED_OPCODES = 8


class UnsupportedArch(BuiltInRule):
    """The release has no opcode table for the kernel's binary version.

    No release accepts 72, 87, 89, 100 or 120, and only 2.0 accepts 90. The simulator stops at that
    kernel with exit status 0. A relabelled kernel is timed as on the other architecture.
    """

    name = "unsupported-arch"
    kind = "fit"
    example = """
        -binary version = 89
    """
    repair = (
        "`--relabel OLD=NEW` changes the binary version of the kernels that have OLD, but only if "
        "every opcode is in the table for NEW. `--relabel N` does so for every kernel."
    )
    causes = (
        Cause(
            "binary-version",
            fails(ALL_RELEASES, messages.UNSUPPORTED_VERSION, remark=SKIPS_THE_REST),
        ),
    )
    policy = (
        Policy.USES_SUMMARY_ONLY
        | Policy.UNSUPPORTED_INPUT
        | Policy.JUDGES_HEADER
        | Policy.SHARES_FIX
    )

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        # A folder launches the same kernels again and again.
        self._unknown = lru_cache(maxsize=256)(self._find_unknown)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header, version = kernel.header, kernel.header.binary_version
        lacking = [
            release
            for release in self.target.all_releases
            if version not in release.binary_versions
        ]
        if not lacking or any(fault.key == BINARY_VERSION for fault in header.faults):
            return
        chosen = [release for release in lacking if release in self.target.releases]
        nearest = (chosen or lacking)[-1].nearest_binary_version(version)
        message = f"the simulator has no opcode table for binary version {version}"
        if unknown := self._unknown(kernel.base_opcodes(), nearest):
            message += f", and the table for {nearest} lacks {_named(unknown)}"
        # `unknown-opcode` reports those opcodes, and its flags are added to this fix.
        shapes = map(decode_shape, kernel.body.shapes)
        can_relabel = not unknown or all(
            substitution_flag(shape) for shape in shapes if shape.base in unknown
        )
        yield Problem(
            message,
            Place(header.line_of(BINARY_VERSION)),
            fix=f"--relabel {version}={nearest}" if can_relabel else DROP_BROKEN,
            cause="binary-version",
            releases=release_names(lacking),
        )

    def fixes_without_finding(self, options: RepairOptions) -> bool:
        return bool(options.relabel or options.relabel_pairs)

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return _new_version(kernel, options) != kernel.header.binary_version

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        old, new = kernel.header.binary_version, _new_version(kernel, options)
        if unknown := self._unknown(kernel.base_opcodes(), new):
            reason = f"it was not relabelled: the table for {new} lacks {_named(unknown)}"
            raise RefusedError(self.name, f"{reason}. {FORK_ADVICE}")
        action = Action(
            f"relabelled binary version {old} as {new}",
            f"instructions are timed as on sm_{new}, so differences of sm_{old} are not modelled",
        )
        yield header_edit(kernel.header, {BINARY_VERSION: new}, self.target, action)

    def _find_unknown(self, bases: frozenset[str], version: int) -> tuple[str, ...]:
        """Return those of the opcodes that are in no table for that version."""
        releases = [
            release for release in self.target.releases if version in release.binary_versions
        ]
        return tuple(
            base
            for base in sorted(bases)
            # `unsupported-format` removes replay markers.
            if not is_replay_marker(base)
            and not any(release.knows(base, version) for release in releases)
        )


def _named(opcodes: tuple[str, ...]) -> str:
    return ", ".join(opcodes[:_MAX_NAMED_OPCODES])


def _new_version(kernel: Kernel, options: RepairOptions) -> int:
    old = kernel.header.binary_version
    return dict(options.relabel_pairs).get(old, options.relabel or old)
