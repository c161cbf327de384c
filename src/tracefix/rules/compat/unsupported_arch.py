from collections.abc import Iterable

from tracefix.findings import Severity
from tracefix.rules._shared import release_names
from tracefix.rules.base import Problem, RefusedError, RepairOptions, Rule
from tracefix.trace.edit import Action, Edit
from tracefix.trace.kernel import Kernel
from tracefix.trace.summaries import Place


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
        if not kernel.header.has_valid_binary_version:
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
            releases=release_names(lacking),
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
