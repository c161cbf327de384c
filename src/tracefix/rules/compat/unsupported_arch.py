from collections.abc import Iterable
from functools import lru_cache

from tracefix.findings import Severity
from tracefix.rules._shared import is_replay_marker, release_names
from tracefix.rules.base import Problem, RefusedError, RepairOptions
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators import messages
from tracefix.simulators.releases import ALL_RELEASES
from tracefix.simulators.symptoms import SKIPS_THE_REST, Cause, fails
from tracefix.simulators.target import Target
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place

_MAX_NAMED_OPCODES = 8


class UnsupportedArch(BuiltInRule):
    """The release has no opcode table for the kernel's binary version.

    No release accepts 72, 87, 89, 100 or 120, and only 2.0 accepts 90. The simulator stops at that
    kernel with exit status 0. If the number is not a valid SM version, the tracer's query of the
    driver failed: see `implausible-header`.
    """

    name = "unsupported-arch"
    kind = "fit"
    example = """
        -binary version = 89
    """
    repair = "`--relabel N` changes the binary version, but only if every opcode is in N's table."
    causes = (
        Cause(
            "binary-version",
            fails(ALL_RELEASES, messages.UNSUPPORTED_VERSION, remark=SKIPS_THE_REST),
        ),
    )
    policy = Policy.CACHEABLE | Policy.UNSUPPORTED_INPUT

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        # A folder launches the same kernels again and again.
        self._unknown = lru_cache(maxsize=256)(self._find_unknown)

    def check_kernel(self, kernel: Kernel) -> Iterable[Problem]:
        header, version = kernel.header, kernel.header.binary_version
        lacking = [
            release for release in self.target.releases if version not in release.binary_versions
        ]
        if not lacking or any(fault.key == "binary version" for fault in header.faults):
            return
        supported = lacking[-1].binary_versions
        if header.has_valid_binary_version:
            nearest = max((known for known in supported if known < version), default=min(supported))
            message = f"the simulator has no opcode table for binary version {version}"
        else:
            nearest = max(supported)
            message = (
                f"binary version {version} is not a valid SM version. "
                "The tracer left it uninitialised, so 'shmem' and 'nregs' cannot be trusted either"
            )
        if unknown := self._unknown(kernel.base_opcodes(), nearest):
            message += f"; the table for {nearest} lacks {unknown}"
        yield Problem(
            message,
            Place(header.line_of("binary version")),
            fix=None if unknown else f"--relabel {nearest}",
            cause="binary-version",
            releases=release_names(lacking),
        )

    def wants_fix(self, severity: Severity | None, kernel: Kernel, options: RepairOptions) -> bool:
        return options.relabel not in (None, kernel.header.binary_version)

    def fix_kernel(self, kernel: Kernel, options: RepairOptions) -> Iterable[Edit]:
        old, new = kernel.header.binary_version, options.relabel or 0
        if unknown := self._unknown(kernel.base_opcodes(), new):
            raise RefusedError(
                f"it was not relabelled, because the table for {new} lacks {unknown}"
            )
        action = Action(
            f"relabelled binary version {old} as {new}",
            f"instructions are timed as on sm_{new}, so differences of sm_{old} are not modelled",
        )
        text = kernel.header.with_values({"binary version": str(new)})
        yield Edit(0, len(kernel.header.text), text, action)

    def _find_unknown(self, bases: frozenset[str], version: int) -> str:
        """Return those of the opcodes that are in no table for that version, ready to print."""
        releases = [
            release for release in self.target.releases if version in release.binary_versions
        ]
        unknown = [
            base
            for base in sorted(bases)
            # `unsupported-format` removes replay markers.
            if not is_replay_marker(base)
            and not any(release.knows(base, version) for release in releases)
        ]
        return ", ".join(unknown[:_MAX_NAMED_OPCODES])
