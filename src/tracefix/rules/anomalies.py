"""Turning the scanner's anomalies into problems, and asking which kinds a kernel has."""

from collections.abc import Mapping
from typing import NamedTuple

from tracefix.rules.base import Problem
from tracefix.trace import _scanner
from tracefix.trace.files import as_text
from tracefix.trace.kernel import Kernel

_SYNTAX_ANOMALIES = (
    _scanner.INSTRUCTION_ANOMALIES | _scanner.ADDRESS_ANOMALIES | _scanner.STRUCTURE_ANOMALIES
)


class Wording(NamedTuple):
    """How a rule reports one of the scanner's anomalies."""

    # `{}` stands for the token at which the scanner stopped.
    message: str
    cause: str | None = None


def problems_from_anomalies(
    kernel: Kernel, wordings: Mapping[str, Wording], fix: str | None
) -> list[Problem]:
    """Return a problem for each of these anomalies that the scanner found in the kernel."""
    problems = []
    # Sorted, because two on one line must come in the same order however the file was split.
    for name, anomaly in sorted(kernel.body.anomalies.items()):
        if name in wordings:
            message, cause = wordings[name]
            token = f"'{as_text(anomaly.token)}'" if anomaly.token else "the end of the line"
            problems.append(
                Problem(message.format(token), anomaly.place, anomaly.times, fix=fix, cause=cause)
            )
    return problems


def has_syntax_errors(kernel: Kernel) -> bool:
    """Return whether any line could not be parsed, which makes the kernel's counts unreliable."""
    return not _SYNTAX_ANOMALIES.isdisjoint(kernel.body.anomalies)


def has_structure_errors(kernel: Kernel) -> bool:
    """Return whether a thread block or warp marker is missing, misspelt or out of order."""
    return not _scanner.STRUCTURE_ANOMALIES.isdisjoint(kernel.body.anomalies)
