"""Describing what each release does when it meets a fault. Each rule lists its own causes."""

from collections.abc import Iterable
from typing import NamedTuple

from tracefix.findings import Severity
from tracefix.simulators import messages
from tracefix.simulators.releases import ReleaseNames, before, between, not_reading, since


class Symptom(NamedTuple):
    """What the user sees from some releases."""

    releases: ReleaseNames
    # The simulator's own words, any one of which it may print.
    messages: tuple[str, ...] = ()
    # What else happens, in our words.
    remark: str = ""
    # None if the fault makes no difference to these releases.
    severity: Severity | None = "error"
    # The run may reach its end, with nothing in the log to show the fault.
    may_finish: bool = False

    @property
    def is_silent(self) -> bool:
        """Whether the log may have no message about the fault."""
        return self.may_finish or not self.messages

    @property
    def description(self) -> str:
        """The messages and the remark, as a report prints them."""
        printed = ", or ".join(self.messages)
        return f"{printed} ({self.remark})" if printed and self.remark else printed or self.remark

    def __str__(self) -> str:
        return f"{', '.join(self.releases)}: {self.description}"


def fails(releases: ReleaseNames, *messages: str, remark: str = "") -> Symptom:
    """Return the symptom of releases that stop with one of these messages."""
    return Symptom(releases, messages, remark)


def may_fail(releases: ReleaseNames, *messages: str, otherwise: str) -> Symptom:
    """Return the symptom of releases that either stop with a message or do `otherwise`."""
    return Symptom(releases, messages, f"or it {otherwise}", may_finish=True)


def silently(releases: ReleaseNames, effect: str, severity: Severity = "error") -> Symptom:
    """Return the symptom of releases that print nothing about the fault."""
    return Symptom(releases, (), effect, severity, may_finish=True)


def hangs(releases: ReleaseNames, effect: str = "hangs") -> Symptom:
    """Return the symptom of releases that never end."""
    return Symptom(releases, (), effect)


def harmless(releases: ReleaseNames) -> Symptom:
    """Return the entry for releases to which the fault makes no difference."""
    return Symptom(releases, (), RUNS_CORRECTLY, severity=None, may_finish=True)


class Cause:
    """One way in which a rule's fault occurs, and what every release does about it."""

    def __init__(self, name: str, *symptoms: Symptom) -> None:
        self.name = name
        self.symptoms = symptoms

    def symptoms_on(self, releases: Iterable[str]) -> list[Symptom]:
        """Return the symptoms that matter on these releases, each narrowed to them.

        A release that the cause does not cover is assumed to fail, never to run.
        """
        uncovered = dict.fromkeys(releases)
        found = []
        for symptom in self.symptoms:
            names = tuple(name for name in symptom.releases if name in uncovered)
            for name in names:
                del uncovered[name]
            if names and symptom.severity:
                found.append(symptom._replace(releases=names))
        if uncovered:
            found.append(Symptom(tuple(uncovered), (), "not known, so it is assumed to fail"))
        return found


RUNS_CORRECTLY = "runs correctly"
FINISHES_EARLY = "finishes early without an error"
WRONG_RESULTS = "runs, with wrong results"
SKIPS_THE_REST = "it exits with status 0 and skips the remaining kernels"

# What release 2.0 prints for a thread block that is missing, or has only empty warps.
NO_WARP_TO_RUN = (
    messages.SEGFAULT,
    messages.assertion("m_kernel == NULL || !m_gpu->kernel_more_cta_left(m_kernel)"),
)

# The symptoms that the causes of several rules share.
MISSING_WARP = (
    fails(before("2.0"), messages.EMPTY_WARP),
    may_fail(
        since("2.0"),
        *NO_WARP_TO_RUN,
        otherwise="skips an empty warp without an error, if its thread block has another",
    ),
)
MISSING_FILE = (
    fails(before("1.3"), messages.CANNOT_OPEN),
    fails(
        since("1.3"),
        messages.UNSUPPORTED_VERSION,
        "TracezReader: cannot open",
        remark=SKIPS_THE_REST,
    ),
)
UNUSABLE_FILE_NAME = (
    fails(before("1.3"), messages.CANNOT_OPEN),
    fails(since("1.3"), messages.UNSUPPORTED_FILE_TYPE),
)
STUCK_AT_BARRIER = may_fail(
    between("dev25", before="2.0"),
    messages.DEADLOCK,
    messages.assertion("at_barrier.any() == false"),
    otherwise=FINISHES_EARLY,
)
# A release that cannot read a kind of file never gets to the damage in it.
CANNOT_READ_XZ = fails(not_reading("xz"), messages.UNSUPPORTED_VERSION, remark=SKIPS_THE_REST)
CANNOT_READ_TRACEZ = (
    fails(
        before("1.3"),
        messages.OUTSIDE_THREAD_BLOCK,
        messages.SEGFAULT,
        messages.UNSUPPORTED_VERSION,
    ),
    fails(between("1.3", before="2.0"), messages.UNSUPPORTED_FILE_TYPE),
)
CANNOT_READ_RAW = (
    fails(before("1.3"), messages.CANNOT_OPEN, messages.OUTSIDE_THREAD_BLOCK),
    fails(
        since("1.3"),
        messages.CANNOT_OPEN,
        messages.OUTSIDE_THREAD_BLOCK,
        messages.UNSUPPORTED_FILE_TYPE,
    ),
)
