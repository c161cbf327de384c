"""A finding as data, before it is worded for a report."""

from collections.abc import Iterable
from typing import NamedTuple

from tracefix.findings import Severity
from tracefix.rules.built_in import BuiltInRule
from tracefix.rules.policy import Policy
from tracefix.simulators.releases import RELEASES, ReleaseNames
from tracefix.simulators.symptoms import Symptom
from tracefix.trace.summaries import Place
from tracefix.trace.trace_file import TraceFile


class Fix(NamedTuple):
    """A command that would fix a finding."""

    flags: tuple[str, ...] = ()
    # The value of `--sim`.
    release: str | None = None
    command: str = "repair"


class Blocker(NamedTuple):
    """A problem on which some releases fail."""

    # Empty if a plug-in does not say which.
    releases: ReleaseNames
    # `Problem.fix`
    fix: str | None = None


class FileFinding(NamedTuple):
    """What one rule found in one file. `verdicts.py` makes the public `Finding` from it."""

    rule: str
    severity: Severity
    # Relative to its trace folder.
    file: str
    # The message and the place are those of the first of the most severe problems.
    message: str
    place: Place = Place()
    times: int = 1
    fix: Fix | None = None
    symptoms: tuple[Symptom, ...] = ()
    # The mangled name in the kernel's header.
    kernel_name: str | None = None
    policy: Policy = Policy.NONE
    blockers: tuple[Blocker, ...] = ()
    # False if it affects only releases that are not in question, and just says that they fail.
    is_reported: bool = True
    # For a note, the command that is worth running only once its symptom has been seen.
    fix_after_failure: Fix | None = None
    # For an error, the `Problem.subject`s that it is about.
    subjects: tuple[str, ...] = ()
    # Whether `--salvage` may change the kernel for it, even if no command is suggested.
    responds_to_salvage: bool = False

    @classmethod
    def error(cls, rule: type[BuiltInRule], file: str, message: str) -> "FileFinding":
        """Return an error that a workflow finds itself, and that no setting changes."""
        return cls(
            rule.name,
            "error",
            file,
            message,
            policy=rule.policy,
            blockers=(Blocker(tuple(RELEASES)),),
        )

    @property
    def is_error(self) -> bool:
        """Whether the severity is "error"."""
        return self.severity == "error"

    def has(self, policy: Policy) -> bool:
        """Return whether the finding's rule has this policy."""
        return policy in self.policy


def errors(findings: Iterable[FileFinding], policy: Policy = Policy.NONE) -> list[FileFinding]:
    """Return the errors among some findings, or only those whose rule has this policy."""
    return [finding for finding in findings if finding.is_error and finding.has(policy)]


def error_rules(findings: Iterable[FileFinding], policy: Policy = Policy.NONE) -> set[str]:
    """Return the names of the rules in `errors`."""
    return {finding.rule for finding in errors(findings, policy)}


def with_kernel_name(findings: list[FileFinding], file: TraceFile) -> list[FileFinding]:
    """Return a file's findings with the name of its kernel."""
    name = file.header.name or None
    return [
        finding if finding.kernel_name == name else finding._replace(kernel_name=name)
        for finding in findings
    ]
